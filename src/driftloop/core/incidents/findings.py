"""Turns a window's alarms into findings, and keeps each finding's description up to date."""

from datetime import datetime

import numpy as np

from driftloop.core.alarms.chart_result import SINGLE_POINT, STALE, THRESHOLD, ChartResult
from driftloop.core.data.series import Series
from driftloop.core.incidents import sentences, thresholds
from driftloop.core.incidents.context import Condition, DiagnosisContext
from driftloop.core.incidents.model import About, Finding
from driftloop.core.incidents.rules.faults import classify_fault

_CAUSES_BEFORE_EFFECTS: tuple[About, ...] = (
    "table",
    "skew",
    "feature",
    "output",
    "performance",
    "business",
    "label",
    "bias",
    "feedback",
)
# A condition has no size. It is recorded as a whole unit, far beyond any noise.
_CONDITION_EFFECT = 1.0
_CONDITION_SIGMA = 0.1


def collect_findings(context: DiagnosisContext) -> list[Finding]:
    """A finding for each alarm and condition: faults first, then causes before their effects, each strongest first."""
    findings = [
        _from_alarm(result, position, context)
        for result in context.chart_results
        for position in np.flatnonzero(result.alarms).tolist()
    ]
    moved_features = {
        finding.column for finding in findings if finding.is_feature_shift and finding.effect >= thresholds.LARGE_EFFECT
    }
    for finding in findings:
        finding.fault = classify_fault(finding, context, broad_change=context.is_broad_change(len(moved_features)))
    findings += [_from_condition(condition, context) for condition in context.conditions]
    return sorted(findings, key=_placement_order)


def update_description(finding: Finding, context: DiagnosisContext) -> None:
    """Reword the finding from this window, unless an earlier one showed it more clearly."""
    result = context.chart_result(finding)
    if result is None:
        return
    finding.segment = _confining_segment(finding, result)
    effect = float(finding.direction * result.effect[-1, result.index[finding.key]])
    if _should_reword(finding, effect):
        finding.sentence = sentences.describe(finding, context)
        finding.peak = max(finding.peak, effect)


def _placement_order(finding: Finding) -> tuple[bool, int, bool, bool, float]:
    spans_columns = bool(finding.partner or finding.blamed)
    in_segment = bool(finding.series_segment)
    return not finding.fault, _CAUSES_BEFORE_EFFECTS.index(finding.about), spans_columns, in_segment, -finding.effect


def _from_alarm(result: ChartResult, position: int, context: DiagnosisContext) -> Finding:
    """The finding for the series at that position, which is in alarm."""
    series, direction = result.series[position], int(result.alarms[position])
    from_labels = result is context.labels
    since = _estimate_onset(result, position, direction)
    effect = abs(result.mean_effect(series.key, since))
    sigma = result.effect_sigma[position]
    note = result.metric_values.notes.get(position)
    alarm_rules = {signal.rule for signal in result.signals if signal.alarm and signal.position == position}
    return Finding(
        key=series.key,
        about=_what_it_is_about(series, context, from_labels),
        family=series.family,
        partner=series.partner,
        direction=direction,
        since=since,
        effect=effect,
        sigma=sigma if sigma > 0 else effect / thresholds.ASSUMED_ALARM_Z,
        from_labels=from_labels,
        blamed=note.columns if note else [],
        sudden=bool(alarm_rules & {SINGLE_POINT, THRESHOLD, STALE}),
    )


def _from_condition(condition: Condition, context: DiagnosisContext) -> Finding:
    return Finding(
        key=condition.key,
        about=condition.about,
        family="",
        partner="",
        direction=1,
        since=context.window.start,
        effect=_CONDITION_EFFECT,
        sigma=_CONDITION_SIGMA,
        peak=_CONDITION_EFFECT,
        fault="schema" if condition.about == "table" else "",
        sentence=condition.sentence,
    )


def _what_it_is_about(series: Series, context: DiagnosisContext, from_labels: bool) -> About:
    if series.about:
        return series.about
    if from_labels:
        return "performance"
    if series.column not in context.schema.index:
        return "table" if series.family == "volume" else "feature"
    return "feature" if context.column(series.column).role == "feature" else "output"


def _estimate_onset(result: ChartResult, position: int, direction: int) -> datetime:
    """The likeliest start of a step: that of the run of latest windows whose mean z is most significant."""
    newest_first = np.nan_to_num(direction * result.z[::-1, position])
    newest_first = np.minimum(newest_first, max(newest_first[0], thresholds.ONSET_Z_CAP))
    run_lengths = np.arange(1, len(newest_first) + 1)
    significance = np.cumsum(newest_first) / run_lengths**thresholds.ONSET_RUN_EXPONENT
    run_length = run_lengths[np.argmax(significance)]
    return result.recent[-run_length].start


def _should_reword(finding: Finding, effect: float) -> bool:
    if not finding.sentence:
        return True
    if finding.fault in ("units", "volume"):
        return False  # how it began is the news
    ratio = thresholds.REWORD_FAULT_RATIO if finding.fault else thresholds.REWORD_DRIFT_RATIO
    return effect >= ratio * finding.peak


def _confining_segment(finding: Finding, result: ChartResult) -> str:
    """The segment in which the finding was measured, if the other rows have moved much less; or else nothing."""
    segment, column, metric = finding.key
    overall_key = "", column, metric
    if not segment or overall_key not in result.index:
        return segment
    sizes = result.metric_values.sizes
    row_share = sizes[result.index[finding.key]] / max(sizes[result.index[overall_key]], 1)
    segment_effect = result.mean_effect(finding.key, finding.since)
    if not 0 < row_share < 1 or not segment_effect:
        return finding.segment  # this window cannot tell
    # The overall effect is the mean of the segment's and the other rows', weighted by their shares.
    others_effect = (result.mean_effect(overall_key, finding.since) - row_share * segment_effect) / (1 - row_share)
    others_share = others_effect / segment_effect
    difference_z = abs(result.z_of_mean(finding.key, finding.since)) * (1 - others_share)
    is_confined = others_share < thresholds.CONFINED_MAX_SHARE and difference_z > thresholds.CONFINED_MIN_Z
    return segment if is_confined else ""
