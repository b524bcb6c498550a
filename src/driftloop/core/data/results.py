"""The rows that judging a window produces. Their fields are the columns of the views."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warning", "alert", "not_evaluated"]


class MetricRow(NamedTuple):
    segment: str
    column_name: str
    metric: str
    value: float | None
    p_value: float | None = None
    standard_error: float | None = None
    center: float | None = None
    lower_limit: float | None = None
    upper_limit: float | None = None
    status: Status = "ok"
    reason: str | None = None


class SignalRow(NamedTuple):
    segment: str
    column_name: str
    metric: str
    rule: str
    direction: Literal["up", "down"]
    status: Status
    value: float | None
    center: float | None
    lower_limit: float | None
    upper_limit: float | None


class Check(NamedTuple):  # OLD-API
    """One generated expectation of one column in one window: that `observed` is at most `tolerance`."""

    expectation: str
    column: str
    observed: float
    tolerance: float
    reason: str | None  # what to say if it fails, where that is a schema break


class ValidationRow(NamedTuple):
    suite: Literal["generated", "user"]
    expectation: str
    column_name: str
    success: bool
    observed: float | None = None
    tolerance: float | None = None
    reason: str | None = None  # set where the failure is a break, and not a rate for the alarms to judge


def finite_or_none(value: float) -> float | None:
    """Undefined is NULL, never NaN."""
    return float(value) if value - value == 0 else None


number = finite_or_none  # OLD-API

Heat = dict[str, tuple[Status, float | None]]


def heat(rows: list[MetricRow]) -> Heat:
    """Each column's PSI and status, which is `alert` if any of its metrics is, in any segment."""
    alerts = {row.column_name for row in rows if row.status == "alert"}
    return {
        row.column_name: ("alert" if row.column_name in alerts else row.status, row.value and round(row.value, 4))
        for row in rows
        if row.metric == "psi" and not row.segment
    }
