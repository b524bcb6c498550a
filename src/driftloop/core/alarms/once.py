"""A single comparison: the monitor's charts and minimum effect, with only sampling noise to go by."""

import numpy as np
from scipy.special import ndtr, ndtri

from driftloop.core.alarms import budget, rows
from driftloop.core.alarms.limits import Limits
from driftloop.core.alarms.noise import Noise
from driftloop.core.alarms.verdict import Signal, Verdict
from driftloop.core.arrays import ratio
from driftloop.core.reference import Reference
from driftloop.core.results import MetricRow, Status
from driftloop.core.series import VOLUME
from driftloop.core.statistics.base import Fitted, Observed
from driftloop.core.statistics.meter import Meter

CHANCE = 0.01  # that any column alerts when both sides come from one distribution
_NEAR_MISS = 5
_FEW_ROWS = 20


def judge_once(
    reference: Reference, fitted: dict[str, Fitted], observed: Observed, min_effect: float
) -> list[MetricRow]:
    grid, meter, profile = reference.grid, Meter(reference, fitted), observed.profile
    readings = meter.measure(observed)
    series, noise = meter.series, Noise(meter.series)
    position = np.array([grid.index.get(one.column, -1) for one in series])
    usual_rows = np.append(reference.profile.present[0], 0)[position]
    usual_rows = np.where(usual_rows > 0, usual_rows, reference.profile.rows[0])
    # As in a two-sample test, a share's noise is that of both sides together.
    both = ratio(
        noise.pooled * usual_rows + np.nan_to_num(readings.values) * readings.sizes, usual_rows + readings.sizes
    )
    share = noise.at(both, usual_rows, readings.sizes, np.array(1.0))
    sigma = np.sqrt(share.sampling * (1 + readings.sizes / usual_rows))
    lopsided = (usual_rows - readings.sizes) / (usual_rows + readings.sizes)
    limits = Limits(noise.pooled, sigma, np.maximum(lopsided, 0) * share.skew * sigma / share.scale, share.unit)
    weights = budget.weights(series) * np.isfinite(noise.pooled) * ~noise.is_learnt
    side = np.array([one.side for one in series])
    z, effect = limits.standardise(np.where(weights > 0, readings.values, np.nan)), limits.effect(readings.values)
    # The reference's own normal scores were fitted to it, which a small one does too well.
    chance = CHANCE * weights / weights.sum() / np.where(side == 0, 2, 1)
    width = np.where(weights > 0, -ndtri(chance) * (1 + 2 / np.sqrt(usual_rows)), np.nan)
    real = (np.abs(effect) >= min_effect) & (z * side >= 0)
    least = min_effect * limits.unit
    verdict = Verdict(
        series=series,
        place={},
        readings=readings,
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
    found = [row for row in rows.metric_rows(verdict, set(), needs_limits=False) if row[:3] != VOLUME]
    alarms, near = (
        {position[i]: series[i].metric for i in np.flatnonzero(hits)[::-1]}
        for hits in (verdict.alarms, verdict.near_miss)
    )
    for index, column in enumerate(grid.columns):
        fewest = min(profile.present[0, index], reference.profile.present[0, index])
        outcome: tuple[Status, str | None] = "ok", None
        if index in alarms:
            outcome = "alert", f"{alarms[index]} moved"
        elif not fewest:
            outcome = "not_evaluated", reference.blind[index] or "no values in the current data"
        elif column.role == "identifier":
            outcome = "not_evaluated", "it looks like an id or a date"
        elif fewest < _FEW_ROWS:
            outcome = "not_evaluated", f"too little data: {fewest} values"
        elif index in near:
            outcome = "warning", f"{near[index]} is close to its limit"
        found.append(MetricRow("", column.name, "verdict", None, status=outcome[0], reason=outcome[1]))
    return found
