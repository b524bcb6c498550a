"""A single comparison: the monitor's charts and minimum effect, with only sampling noise to go by."""

import numpy as np
from scipy.special import ndtr, ndtri

from driftloop.core.alarms import budget, metric_rows
from driftloop.core.alarms.calibration.noise import Noise
from driftloop.core.alarms.chart_result import ChartResult, Signal
from driftloop.core.alarms.limits import Limits
from driftloop.core.data.arrays import ratio
from driftloop.core.data.results import MetricRow, Status
from driftloop.core.data.series import VOLUME
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, WindowData
from driftloop.core.statistics.statistic_set import StatisticSet

CHANCE = 0.01  # that any column alerts when both sides come from one distribution
_NEAR_MISS = 5
_FEW_ROWS = 20


def two_sample_rows(
    reference: Reference, fitted: dict[str, Fitted], observed: WindowData, min_effect: float
) -> list[MetricRow]:
    schema, statistics, profile = reference.schema, StatisticSet(reference, fitted), observed.profile
    metric_values = statistics.measure(observed)
    series, noise = statistics.series, Noise(statistics.series)
    position = np.array([schema.index.get(one.column, -1) for one in series])
    usual_rows = np.append(reference.profile.present[0], 0)[position]
    usual_rows = np.where(usual_rows > 0, usual_rows, reference.profile.rows[0])
    # As in a two-sample test, a share's noise is that of both sides together.
    both = ratio(
        noise.pooled * usual_rows + np.nan_to_num(metric_values.values) * metric_values.sizes,
        usual_rows + metric_values.sizes,
    )
    share = noise.at(both, usual_rows, metric_values.sizes, np.array(1.0))
    sigma = np.sqrt(share.sampling * (1 + metric_values.sizes / usual_rows))
    lopsided = (usual_rows - metric_values.sizes) / (usual_rows + metric_values.sizes)
    limits = Limits(noise.pooled, sigma, np.maximum(lopsided, 0) * share.skew * sigma / share.scale, share.unit)
    weights = budget.weights(series) * np.isfinite(noise.pooled) * ~noise.is_learnt
    side = np.array([one.side for one in series])
    z, effect = (
        limits.standardise(np.where(weights > 0, metric_values.values, np.nan)),
        limits.effect(metric_values.values),
    )
    # The reference's own normal scores were fitted to it, which a small one does too well.
    chance = CHANCE * weights / weights.sum() / np.where(side == 0, 2, 1)
    width = np.where(weights > 0, -ndtri(chance) * (1 + 2 / np.sqrt(usual_rows)), np.nan)
    real = (np.abs(effect) >= min_effect) & (z * side >= 0)
    least = min_effect * limits.unit
    chart_result = ChartResult(
        series=series,
        index={},
        metric_values=metric_values,
        center=noise.pooled,
        lower=np.where(side > 0, np.nan, np.minimum(limits.bound(-width), limits.center - least)),
        upper=np.maximum(limits.bound(width), limits.center + least),
        unit=limits.unit,
        sigma=sigma / limits.unit,
        noise=sigma,
        p_values=2 * ndtr(-np.abs(z)),
        near_miss=real & (np.abs(z) > -ndtri(_NEAR_MISS * chance)),
        recent=[],
        z=z[None],
        effect=effect[None],
        signals=[
            Signal(i, "we1", int(np.sign(z[i])), True, np.nan, np.nan)
            for i in np.flatnonzero(real & (np.abs(z) > width)).tolist()
        ],
    )
    found = [row for row in metric_rows.metric_rows(chart_result, set(), needs_limits=False) if row[:3] != VOLUME]
    alarms, near = (
        {position[i]: series[i].metric for i in np.flatnonzero(hits)[::-1]}
        for hits in (chart_result.alarms, chart_result.near_miss)
    )
    for index, column in enumerate(schema.columns):
        fewest = min(profile.present[0, index], reference.profile.present[0, index])
        outcome: tuple[Status, str | None] = "ok", None
        if index in alarms:
            outcome = "alert", f"{alarms[index]} moved"
        elif not fewest:
            outcome = "not_evaluated", reference.unavailable_reasons[index] or "no values in the current data"
        elif column.role == "identifier":
            outcome = "not_evaluated", "it looks like an id or a date"
        elif fewest < _FEW_ROWS:
            outcome = "not_evaluated", f"too little data: {fewest} values"
        elif index in near:
            outcome = "warning", f"{near[index]} is close to its limit"
        found.append(MetricRow("", column.name, "verdict", None, status=outcome[0], reason=outcome[1]))
    return found
