"""Findings: made from this window's alarms, and followed until their series are back to normal."""

import math
from typing import cast

import numpy as np

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.data.series import Series
from driftloop.core.data.windows import DAY
from driftloop.core.incidents import faults, sentences
from driftloop.core.incidents.context import DiagnosisContext, mean_effect, mean_z
from driftloop.core.incidents.model import About, Finding

LARGE = 0.3  # an effect that counts towards a broad change
_CALM = 5.0  # the log likelihood ratio at which a series is back to normal
_LEAST_CALM_WINDOWS = 2


def is_broad(moved: int, features: int) -> bool:
    return moved >= max(0.4 * features, 3)


def collect(context: DiagnosisContext) -> list[Finding]:
    """Faults first, then causes before their effects, each strongest first."""
    found = [
        _finding(context, v, index) for v in (context.inputs, context.labels) if v for index in np.flatnonzero(v.alarms)
    ]
    moved = {
        f.column
        for f in found
        if f.about == "feature" and f.family in ("location", "share") and f.effect >= LARGE and not f.key[0]
    }
    for finding in found:
        finding.fault = faults.classify(finding, context, is_broad(len(moved), len(context.features)))
    for key, about, sentence in context.conditions:
        fault = "schema" if about == "table" else ""
        found.append(
            Finding(key, about, "", "", 1, context.window.start, 1.0, 0.1, 1.0, fault=fault, sentence=sentence)
        )
    order = ["table", "skew", "feature", "output", "performance", "business", "label", "bias", "feedback"]
    return sorted(
        found, key=lambda f: (not f.fault, order.index(f.about), bool(f.partner or f.blamed), bool(f.key[0]), -f.effect)
    )


def _about(series: Series, context: DiagnosisContext, chart_result: ChartResult) -> About:
    if series.about or chart_result is context.labels:
        return cast(About, series.about or "performance")
    if series.column not in context.baseline.reference.schema.index:
        return "table" if series.family == "volume" else "feature"
    return "feature" if context.column(series.column)[1].role == "feature" else "output"


def _finding(context: DiagnosisContext, chart_result: ChartResult, index: np.intp) -> Finding:
    series, direction = chart_result.series[index], int(chart_result.alarms[index])
    # The likeliest start of a step: the run of recent windows whose mean is most significant, a long run
    # counting for a little less because its points are not independent.
    z = np.nan_to_num(direction * chart_result.z[::-1, index])
    z = np.minimum(z, max(z[0], 6))
    since = chart_result.recent[-1 - int(np.argmax(np.cumsum(z) / np.arange(1, len(z) + 1) ** 0.6))].start
    effect = abs(mean_effect(chart_result, series.key, since))
    sigma = chart_result.sigma[index] if chart_result.sigma[index] > 0 else effect / 6
    note = chart_result.metric_values.notes.get(int(index))
    return Finding(
        series.key, _about(series, context, chart_result), series.family, series.partner, direction, since, effect, sigma,
        from_labels=chart_result is context.labels, blamed=note.columns if note else [],
        sudden=any(s.alarm and s.series == index and s.rule in ("we1", "threshold", "stale") for s in chart_result.signals),
    )  # fmt: skip


def refresh(finding: Finding, context: DiagnosisContext) -> None:
    """Reword the finding from this window, unless an earlier one showed it more clearly."""
    chart_result = context.chart_result(finding)
    if chart_result is None:
        return
    finding.segment = _confined(finding, chart_result)
    size = finding.direction * chart_result.effect[-1, chart_result.index[finding.key]]
    settled = finding.fault in ("units", "volume")  # how it began is the news
    if not finding.sentence or (not settled and size >= (1.2 if finding.fault else 0.8) * finding.peak):
        finding.sentence, finding.peak = sentences.describe(finding, context), max(finding.peak, float(size))


def _confined(finding: Finding, chart_result: ChartResult) -> str:
    """The finding's segment, if the other rows have moved much less."""
    segment, column, metric = finding.key
    if not segment or ("", column, metric) not in chart_result.index:
        return segment
    inside, overall = (chart_result.index[key] for key in (finding.key, ("", column, metric)))
    part = chart_result.metric_values.sizes[inside] / max(chart_result.metric_values.sizes[overall], 1)
    effect = mean_effect(chart_result, finding.key, finding.since)
    if not 0 < part < 1 or not effect:
        return finding.segment
    others = (mean_effect(chart_result, ("", column, metric), finding.since) - part * effect) / (1 - part) / effect
    return (
        segment if others < 0.35 and abs(mean_z(chart_result, finding.key, finding.since)) * (1 - others) > 3.5 else ""
    )


def follow(finding: Finding, context: DiagnosisContext) -> None:
    """One step of a sequential test of 'back to normal' against 'still as far off as it has been'."""
    chart_result = context.chart_result(finding)
    if chart_result is None:
        broken = any(finding.key == condition.key for condition in context.conditions)
        z, expected = 4.0 * broken, 4.0
    else:
        index = chart_result.index[finding.key]
        z, effect = (float(finding.direction * part[-1, index]) for part in (chart_result.z, chart_result.effect))
        if math.isnan(z):
            return
        finding.windows += 1
        finding.effect += (effect - finding.effect) * max(1 / finding.windows, 0.2)
        sigma = chart_result.sigma[index] if chart_result.sigma[index] > 0 else finding.sigma
        expected = min(max(finding.effect, 2 * finding.sigma) / max(sigma, 1e-300), 4.0)
        # A column may have drifted a little as well; that is no reason to go on calling its unit wrong.
        if effect < max(context.min_effect / 2, finding.peak / 3 * (finding.fault == "units")):
            z = min(z, 0.0)
    step = expected * (expected / 2 - z)
    finding.recovery_llr = max(finding.recovery_llr + step, 0.0)
    finding.recovery_windows = finding.recovery_windows + 1 if finding.recovery_llr else 0
    # Short windows give more chances to close by mistake.
    needed = _CALM + max(math.log(DAY / context.calendar.size), 0)
    if finding.recovery_llr >= needed and finding.recovery_windows >= _LEAST_CALM_WINDOWS:
        finding.active, finding.ended = False, context.window.start
