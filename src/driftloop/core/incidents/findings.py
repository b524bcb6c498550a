"""Turns a window's alarms into findings."""

from datetime import datetime

import numpy as np

from driftloop.core.alarms.chart_result import SINGLE_POINT, THRESHOLD, ChartResult
from driftloop.core.alarms.recent import DEPARTED_WINDOWS
from driftloop.core.data.series import Series
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import Departure, DiagnosisContext
from driftloop.core.incidents.model import About, Finding

_CAUSES_BEFORE_EFFECTS: tuple[About, ...] = (
    "table",
    "skew",
    "feature",
    "output",
    "performance",
    "business",
    "label",
    "bias",
)


def collect_findings(context: DiagnosisContext) -> list[Finding]:
    """A finding for each alarm, with causes before their effects and the strongest first; and then for slow drift."""
    alarms = [
        _from_alarm(result, position, context)
        for result in context.chart_results
        for position in np.flatnonzero(result.alarms).tolist()
    ]
    slow_drift = [_from_departure(departure, context) for departure in context.departures]
    least_effect = thresholds.SLOW_DRIFT_MIN_EFFECTS * context.min_effect
    slow_drift = [finding for finding in slow_drift if finding.effect >= least_effect]
    findings = sorted(alarms, key=_placement_order) + slow_drift
    return [finding for finding in findings if _has_enough_rows(finding, context) and not _is_muted(finding, context)]


def _has_enough_rows(finding: Finding, context: DiagnosisContext) -> bool:
    """Where windows are always small, half of a typical one is enough for a series over all rows."""
    result = context.chart_result(finding)
    if result is None or finding.trigger == "limit" or finding.family == "volume":
        return True
    if finding.metric == "label_relation":
        needed: float = thresholds.MIN_ROWS_FOR_RELATION
    elif finding.series_segment:
        needed = thresholds.MIN_ROWS
    else:
        needed = min(thresholds.MIN_ROWS, context.baseline.typical_rows / 2)
    points = result.points[result.first_row_from(finding.since) :]
    return bool(sum(point.metric_values.sizes[result.index[finding.key]] for point in points) >= needed)


def _is_muted(finding: Finding, context: DiagnosisContext) -> bool:
    mutes = context.settings.column_mutes(context.window)
    return any(mute.covers(finding.column, finding.series_segment) for mute in mutes)


def _placement_order(finding: Finding) -> tuple[int, bool, bool, float]:
    spans_columns = bool(finding.partner or finding.blamed)
    in_segment = bool(finding.series_segment)
    return _CAUSES_BEFORE_EFFECTS.index(finding.about), spans_columns, in_segment, -finding.effect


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
        trigger="limit" if THRESHOLD in alarm_rules else "step",
        sudden=bool(alarm_rules & {SINGLE_POINT, THRESHOLD}),
    )


def _from_departure(departure: Departure, context: DiagnosisContext) -> Finding:
    """The finding for a series that has lastingly left the reference."""
    result, position = departure
    series, direction = result.series[position], int(result.alarms[position])
    lately = result.recent[-DEPARTED_WINDOWS].start
    from_labels = result.series is not context.inputs.series
    return Finding(
        key=series.key,
        about=_what_it_is_about(series, context, from_labels),
        family=series.family,
        partner=series.partner,
        direction=direction,
        since=min(_estimate_onset(result, position, direction), lately),
        effect=abs(result.mean_effect(series.key, lately)),
        sigma=float(result.effect_sigma[position]),
        trigger="slow",
        from_labels=from_labels,
        sudden=False,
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


def confining_segment(finding: Finding, result: ChartResult) -> str:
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
