"""A verdict as result rows."""

import numpy as np

from driftloop.core.alarms.verdict import Verdict
from driftloop.core.arrays import Floats
from driftloop.core.results import MetricRow, SignalRow, Status, number
from driftloop.core.series import Series

# These have no chart of their own, and take the status of their column.
DISTANCES = frozenset({"psi", "kl", "js", "hellinger", "linf", "chi2", "ks", "wasserstein"})
_WORST = 3


def undefined(series: Series, size: float) -> str:
    return series.blind or ("no values in the window" if not size else "too few values, or values too large")


def metric_rows(
    verdict: Verdict, ongoing: set[int], unjudged: str | None = None, *, needs_limits: bool = True
) -> list[MetricRow]:
    """`ongoing` series belong to an incident and are still off. `unjudged` says why nothing here can be called ok."""
    series, readings = verdict.series, verdict.readings
    alerts = set(np.flatnonzero(verdict.alarms).tolist()) | ongoing
    warnings = {signal.series for signal in verdict.signals}
    alerted = {series[index].key[:2] for index in alerts}
    alerted |= {(series[index].segment, series[index].partner) for index in alerts}
    alerted_keys, worst = {series[index].key for index in alerts}, _worst_slices(verdict)
    warned = {series[index].key[:2] for index in np.flatnonzero(verdict.near_miss)}
    p_values = np.where(np.isnan(readings.p_values), verdict.p_values, readings.p_values)
    pooled = np.array([one.center for one in series], float)
    center = np.where(np.isnan(verdict.center), pooled, verdict.center)
    columns = zip(
        *map(_nullable, (readings.values, p_values, verdict.noise, center, verdict.lower, verdict.upper)), strict=True
    )
    rows = []
    for index, (one, (value, p_value, error, usual, lower, upper)) in enumerate(zip(series, columns, strict=True)):
        place, follows = (one.segment, one.column), one.metric in DISTANCES
        led = bool(one.follows) and (*place, one.follows) in alerted_keys
        if one.quiet and not (led or index in alerts or index in worst):
            continue
        reason = readings.notes[index].text if index in readings.notes else None
        if one.about == "bias" and value is not None:
            error = one.sd / readings.sizes[index] ** 0.5
        status: Status
        if value is None:
            status, reason = "not_evaluated", reason or undefined(one, readings.sizes[index])
        elif (
            led
            or index in alerts
            or (place in alerted and (follows or (index in warnings and one.family == "advisory")))
        ):
            status = "alert"
        elif unjudged:
            status, reason = "not_evaluated", unjudged
        elif index in warnings or (one.alpha and (p_value or 0) < one.alpha) or (follows and place in warned):
            status = "warning"
        elif needs_limits and one.family != "none" and lower is None and upper is None:
            status, reason = "not_evaluated", "too few windows so far to set limits"
        else:
            status = "ok"
        rows.append(MetricRow(*one.key, value, p_value, error, usual, lower, upper, status, reason))
    return rows


def _worst_slices(verdict: Verdict) -> set[int]:
    """Where the error has risen most, declared or not. These are stored even when they raise nothing."""
    slices = [index for index, one in enumerate(verdict.series) if one.metric == "excess_loss" and one.segment]
    z = np.nan_to_num(verdict.z[-1, slices])
    return {slices[at] for at in np.argsort(-z, kind="stable")[:_WORST] if z[at] > 0}


def signal_rows(verdict: Verdict) -> list[SignalRow]:
    return [
        SignalRow(
            *verdict.series[signal.series].key,
            signal.rule,
            "up" if signal.direction > 0 else "down",
            "alert" if signal.alarm else "warning",
            number(verdict.readings.values[signal.series]),
            number(verdict.center[signal.series]),
            number(signal.lower),
            number(signal.upper),
        )
        for signal in verdict.signals
    ]


def _nullable(values: Floats) -> list[float | None]:
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
