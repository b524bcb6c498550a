"""A verdict as result rows."""

import numpy as np

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.data.arrays import Floats
from driftloop.core.data.results import MetricRow, SignalRow, Status, number
from driftloop.core.data.series import Series

# These have no chart of their own, and take the status of their column.
DISTANCES = frozenset({"psi", "kl", "js", "hellinger", "linf", "chi2", "ks", "wasserstein"})
_WORST = 3


def undefined(series: Series, size: float) -> str:
    return series.unavailable_reason or (
        "no values in the window" if not size else "too few values, or values too large"
    )


def metric_rows(
    chart_result: ChartResult, ongoing: set[int], unjudged: str | None = None, *, needs_limits: bool = True
) -> list[MetricRow]:
    """`ongoing` series belong to an incident and are still off. `unjudged` says why nothing here can be called ok."""
    series, metric_values = chart_result.series, chart_result.metric_values
    alerts = set(np.flatnonzero(chart_result.alarms).tolist()) | ongoing
    warnings = {signal.series for signal in chart_result.signals}
    alerted = {series[index].key[:2] for index in alerts}
    alerted |= {(series[index].segment, series[index].partner) for index in alerts}
    alerted_keys, worst = {series[index].key for index in alerts}, _worst_slices(chart_result)
    warned = {series[index].key[:2] for index in np.flatnonzero(chart_result.near_miss)}
    p_values = np.where(np.isnan(metric_values.p_values), chart_result.p_values, metric_values.p_values)
    pooled = np.array([one.center for one in series], float)
    center = np.where(np.isnan(chart_result.center), pooled, chart_result.center)
    columns = zip(
        *map(
            _nullable,
            (metric_values.values, p_values, chart_result.noise, center, chart_result.lower, chart_result.upper),
        ),
        strict=True,
    )
    rows = []
    for index, (one, (value, p_value, error, usual, lower, upper)) in enumerate(zip(series, columns, strict=True)):
        place, follows = (one.segment, one.column), one.metric in DISTANCES
        led = bool(one.follows) and (*place, one.follows) in alerted_keys
        if one.store_on_alarm_only and not (led or index in alerts or index in worst):
            continue
        reason = metric_values.notes[index].text if index in metric_values.notes else None
        if one.about == "bias" and value is not None:
            error = one.sd / metric_values.sizes[index] ** 0.5
        status: Status
        if value is None:
            status, reason = "not_evaluated", reason or undefined(one, metric_values.sizes[index])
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


def _worst_slices(chart_result: ChartResult) -> set[int]:
    """Where the error has risen most, declared or not. These are stored even when they raise nothing."""
    slices = [index for index, one in enumerate(chart_result.series) if one.metric == "excess_loss" and one.segment]
    z = np.nan_to_num(chart_result.z[-1, slices])
    return {slices[at] for at in np.argsort(-z, kind="stable")[:_WORST] if z[at] > 0}


def signal_rows(chart_result: ChartResult) -> list[SignalRow]:
    return [
        SignalRow(
            *chart_result.series[signal.series].key,
            signal.rule,
            "up" if signal.direction > 0 else "down",
            "alert" if signal.alarm else "warning",
            number(chart_result.metric_values.values[signal.series]),
            number(chart_result.center[signal.series]),
            number(signal.lower),
            number(signal.upper),
        )
        for signal in chart_result.signals
    ]


def _nullable(values: Floats) -> list[float | None]:
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
