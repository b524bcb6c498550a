"""Turns a chart result into the rows that are stored."""

from collections.abc import Set

import numpy as np

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.alarms.status import decide_status
from driftloop.core.data.arrays import Floats
from driftloop.core.data.results import MetricRow, SignalRow, finite_or_none
from driftloop.core.data.series import Series

# These have no chart of their own, and take the status of their column.
DISTANCES = frozenset({"psi", "kl", "js", "hellinger", "linf", "chi2", "ks", "wasserstein"})
NOT_COMPUTABLE = "too few values, or values too large"
_WORST_SLICES = 3


def metric_rows(
    result: ChartResult,
    out_of_control: Set[int] = frozenset(),
    not_evaluated: str | None = None,
    *,
    needs_limits: bool = True,
) -> list[MetricRow]:
    """A row for each series that is stored in this window.

    `out_of_control` are the positions of series that an incident has not yet seen recover. `not_evaluated` says why
    nothing in this window can be called ok. Without `needs_limits`, a series may be ok though it has no limits.
    """
    flags = _Flags(result, out_of_control)
    notes, sizes = result.metric_values.notes, result.metric_values.sizes
    rows = []
    for position, (series, numbers) in enumerate(zip(result.series, _numbers(result), strict=True)):
        if series.store_on_alarm_only and not flags.must_be_stored(position, series):
            continue
        value, p_value, standard_error, center, lower, upper = numbers
        note = notes[position].text if position in notes else None
        undefined = None
        if value is None:
            undefined = note or why_undefined(series, sizes[position])
        elif series.about == "bias":
            standard_error = series.sd / sizes[position] ** 0.5
        has_no_limits = lower is None and upper is None
        status, reason = decide_status(
            undefined=undefined,
            alarm=flags.is_alarm(position, series),
            not_evaluated=not_evaluated,
            warning=flags.is_warning(position, series, p_value),
            lacks_limits=has_no_limits and needs_limits and series.family != "none",
            note=note,
        )
        rows.append(MetricRow(*series.key, value, p_value, standard_error, center, lower, upper, status, reason))
    return rows


def signal_rows(result: ChartResult) -> list[SignalRow]:
    """A row for each signal."""
    return [
        SignalRow(
            *result.series[signal.position].key,
            rule=signal.rule,
            direction="up" if signal.direction > 0 else "down",
            status="alert" if signal.alarm else "warning",
            value=finite_or_none(result.metric_values.values[signal.position]),
            center=finite_or_none(result.center[signal.position]),
            lower_limit=finite_or_none(signal.lower),
            upper_limit=finite_or_none(signal.upper),
        )
        for signal in result.signals
    ]


def why_undefined(series: Series, size: float) -> str:
    """The reason that a series has no value in a window where it had that many rows."""
    if series.unavailable_reason:
        return series.unavailable_reason
    return NOT_COMPUTABLE if size else "no values in the window"


class _Flags:
    """Which series of one window are in alarm or have a warning, themselves or by way of their column."""

    def __init__(self, result: ChartResult, out_of_control: Set[int]) -> None:
        self._alarms = set(np.flatnonzero(result.alarms).tolist()) | out_of_control
        self._signalled = {signal.position for signal in result.signals}
        self._worst_slices = _worst_slices(result)
        in_alarm = [result.series[position] for position in self._alarms]
        near_misses = [result.series[position] for position in np.flatnonzero(result.near_miss)]
        self._alarm_keys = {series.key for series in in_alarm}
        self._alarm_columns = {
            (series.segment, name) for series in in_alarm for name in (series.column, series.partner)
        }
        self._near_miss_columns = {(series.segment, series.column) for series in near_misses}

    def must_be_stored(self, position: int, series: Series) -> bool:
        return position in self._alarms or position in self._worst_slices or self._follows_an_alarm(series)

    def is_alarm(self, position: int, series: Series) -> bool:
        if not self._alarms:
            return False
        if position in self._alarms or self._follows_an_alarm(series):
            return True
        is_advisory_signal = series.family == "advisory" and position in self._signalled
        takes_column_status = series.metric in DISTANCES or is_advisory_signal
        return takes_column_status and (series.segment, series.column) in self._alarm_columns

    def is_warning(self, position: int, series: Series, p_value: float | None) -> bool:
        if position in self._signalled or (series.alpha and (p_value or 0) < series.alpha):
            return True
        return series.metric in DISTANCES and (series.segment, series.column) in self._near_miss_columns

    def _follows_an_alarm(self, series: Series) -> bool:
        return bool(series.follows) and (series.segment, series.column, series.follows) in self._alarm_keys


def _worst_slices(result: ChartResult) -> set[int]:
    """The slices in which the loss has risen most, declared or not. These are stored even when they raise nothing."""
    slices = [at for at, series in enumerate(result.series) if series.metric == "excess_loss" and series.segment]
    z = np.nan_to_num(result.z[-1, slices])
    worst_first = np.argsort(-z, kind="stable")
    return {slices[at] for at in worst_first[:_WORST_SLICES] if z[at] > 0}


def _numbers(result: ChartResult) -> list[list[float | None]]:
    """For each series: its value, p-value, standard error, centre, lower limit and upper limit. None is undefined."""
    metric_values = result.metric_values
    p_values = np.where(np.isnan(metric_values.p_values), result.p_values, metric_values.p_values)
    reference_values: Floats = np.array([series.center for series in result.series], float)
    center = np.where(np.isnan(result.center), reference_values, result.center)
    table = np.column_stack([metric_values.values, p_values, result.standard_error, center, result.lower, result.upper])
    nullable = table.astype(object)
    nullable[~np.isfinite(table)] = None
    return nullable.tolist()
