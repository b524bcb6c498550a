"""Turns a chart result into the rows that are stored."""

from collections.abc import Iterator, Set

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

_Number = float | None
_TableRow = tuple[Series, _Number, _Number, _Number, _Number, _Number, _Number]


def metric_rows(
    result: ChartResult,
    in_incident: Set[int] | None = None,
    not_evaluated: str | None = None,
    *,
    needs_limits: bool = True,
) -> list[MetricRow]:
    """A row for each series that is stored in this window.

    `in_incident` are the positions of the series that are in alert; any other that is past its limits only warns.
    With None, every alarm is an alert. `not_evaluated` says why nothing in this window can be called ok.
    Without `needs_limits`, a series may be ok though it has no limits.
    """
    past_limits = set(np.flatnonzero(result.alarms).tolist())
    own_alarms = past_limits if in_incident is None else set(in_incident)
    followers = _followers(result, own_alarms)
    alarms = own_alarms | followers | _in_alarm_with_their_column(result, own_alarms)
    must_be_stored = past_limits | own_alarms | followers | _worst_slices(result)
    warnings = _warnings(result)
    notes = {position: note.text for position, note in result.metric_values.notes.items()}
    sizes = result.metric_values.sizes
    rows = []
    # This runs for every series of every window, so it only looks up what was worked out above.
    for position, (series, value, p_value, standard_error, center, lower, upper) in enumerate(_table(result)):
        if series.store_on_alarm_only and position not in must_be_stored:
            continue
        note = notes.get(position)
        undefined = None
        if value is None:
            undefined = note or why_undefined(series, sizes[position])
        elif series.about == "bias":
            standard_error = series.sd / sizes[position] ** 0.5
        status, reason = decide_status(
            undefined=undefined,
            alarm=position in alarms,
            not_evaluated=not_evaluated,
            warning=position in warnings,
            lacks_limits=lower is None and upper is None and needs_limits and series.family != "none",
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


def _followers(result: ChartResult, alarms: Set[int]) -> set[int]:
    """The series that take their status from one that is in alarm."""
    if not alarms:
        return set()
    alarm_keys = {result.series[position].key for position in alarms}
    return {
        position
        for position, series in enumerate(result.series)
        if series.follows and (series.segment, series.column, series.follows) in alarm_keys
    }


def _in_alarm_with_their_column(result: ChartResult, alarms: Set[int]) -> set[int]:
    """The distances of the columns in alarm, and those columns' advisory series that have signalled."""
    in_alarm = [result.series[position] for position in alarms]
    columns = {(series.segment, name) for series in in_alarm for name in (series.column, series.partner)}
    signalled = {signal.position: result.series[signal.position] for signal in result.signals}
    advisory = {
        position
        for position, series in signalled.items()
        if series.family == "advisory" and (series.segment, series.column) in columns
    }
    return advisory | _distances_of(result, columns)


def _warnings(result: ChartResult) -> set[int]:
    """The series with a signal or a significant test, and the distances of the columns that nearly alarmed."""
    signalled = {signal.position for signal in result.signals}
    p_values = np.nan_to_num(_p_values(result))
    significant = {at for at, series in enumerate(result.series) if series.alpha and p_values[at] < series.alpha}
    near_misses = [result.series[position] for position in np.flatnonzero(result.near_miss)]
    return signalled | significant | _distances_of(result, {(series.segment, series.column) for series in near_misses})


def _distances_of(result: ChartResult, columns: Set[tuple[str, str]]) -> set[int]:
    """The positions of those columns' distances. Each column is given as (segment, name)."""
    keys = [(segment, column, metric) for segment, column in columns for metric in DISTANCES]
    return {result.index[key] for key in keys if key in result.index}


def _worst_slices(result: ChartResult) -> set[int]:
    """The slices in which the loss has risen most, declared or not. These are stored even when they raise nothing."""
    slices = [at for at, series in enumerate(result.series) if series.metric == "excess_loss" and series.segment]
    z = np.nan_to_num(result.z[-1, slices])
    worst_first = np.argsort(-z, kind="stable")
    return {slices[at] for at in worst_first[:_WORST_SLICES] if z[at] > 0}


def _p_values(result: ChartResult) -> Floats:
    """Each statistic's own p-value if it has one, or else its chart's."""
    own = result.metric_values.p_values
    return np.where(np.isnan(own), result.p_values, own)


def _table(result: ChartResult) -> Iterator[_TableRow]:
    """Each series with its value, p-value, standard error, centre, lower limit and upper limit."""
    reference_values = np.array([series.center for series in result.series], float)
    center = np.where(np.isnan(result.center), reference_values, result.center)
    columns = result.metric_values.values, _p_values(result), result.standard_error, center, result.lower, result.upper
    return zip(result.series, *(_nullable(column) for column in columns), strict=True)


def _nullable(numbers: Floats) -> list[float | None]:
    """`finite_or_none` for a whole array."""
    nullable = numbers.astype(object)
    nullable[~np.isfinite(numbers)] = None
    return nullable.tolist()
