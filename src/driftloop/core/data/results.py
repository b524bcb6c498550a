"""The rows that evaluating a window produces. Their fields are the columns of the views."""

import math
from typing import Literal, NamedTuple

Status = Literal["ok", "warning", "alert", "not_evaluated"]
Heat = dict[str, tuple[Status, float | None]]  # one window of the heat map: each column's status and PSI

_HEAT_DECIMALS = 4


class MetricRow(NamedTuple):
    """One series' value in one window, with its limits and status. A row of `v_metrics`."""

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
    """One rule firing on one series in one window, with that rule's limits. A row of `v_signals`."""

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


class ValidationRow(NamedTuple):
    """One expectation's result in one window. A row of `v_validations`."""

    suite: Literal["generated", "user"]
    expectation: str
    column_name: str
    success: bool
    observed: float | None = None
    tolerance: float | None = None
    reason: str | None = None  # set where the failure is a fault outright, and not a rate for the charts to evaluate


def finite_or_none(value: float) -> float | None:
    """A number as it is stored: NULL where it is NaN or infinite."""
    return float(value) if math.isfinite(value) else None


def heat(rows: list[MetricRow]) -> Heat:
    """A window's cells of the heat map. A column's status is `alert` if any of its metrics is, in any segment."""
    alerting_columns = {row.column_name for row in rows if row.status == "alert"}
    cells: Heat = {}
    for row in rows:
        if row.metric == "psi" and not row.segment:
            status = "alert" if row.column_name in alerting_columns else row.status
            psi = None if row.value is None else round(row.value, _HEAT_DECIMALS)
            cells[row.column_name] = status, psi
    return cells
