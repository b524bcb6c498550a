"""Puts a finding into words when it is new, and again when it has gone clearly further."""

import math

import numpy as np

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.alarms.recent import DEPARTED_WINDOWS
from driftloop.core.data.arrays import nanmean
from driftloop.core.incidents import sentences, thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.findings import confining_segment
from driftloop.core.incidents.model import Finding


def update_description(finding: Finding, context: DiagnosisContext) -> None:
    """Bring a chart's finding, which is out of control, up to date with this window."""
    result = context.chart_result(finding)
    if result is None:
        return
    is_new = finding.told is None
    if not is_new and math.isnan(result.z[-1, result.index[finding.key]]):
        return
    finding.rows_end = context.window.end - context.delay_of(finding)
    if not is_new and finding.trigger == "slow":
        return
    earlier_segment, finding.segment = finding.segment, confining_segment(finding, result)
    if is_new or finding.segment != earlier_segment:
        # Slow drift is quoted as it now stands, and a step from its start.
        is_slow = finding.trigger == "slow"
        first = len(result.points) - DEPARTED_WINDOWS if is_slow else result.first_row_from(finding.since)
        finding.sentence = sentences.describe(finding, context, first)
        finding.told, finding.peak = finding.told or context.window.start, max(finding.peak, finding.effect)
    elif windows := _windows_gone_further(finding, result):
        finding.update = sentences.describe(finding, context, len(result.points) - windows, further=True)
        finding.told, finding.peak = context.window.start, _latest_effect(finding, result, windows)


def _windows_gone_further(finding: Finding, result: ChartResult) -> int:
    """How many of the latest windows show it clearly beyond all that has been said of it; 0 if none do."""
    sigma = result.effect_sigma[result.index[finding.key]]
    since_told = len(result.points) - 1 - result.first_row_from(finding.told or finding.since)
    for windows in thresholds.DEVELOPMENT_WINDOWS:
        effect = _latest_effect(finding, result, windows)
        is_clear = (effect - finding.peak) * np.sqrt(windows) >= thresholds.DEVELOPMENT_MIN_Z * sigma
        if windows <= since_told and is_clear and effect >= thresholds.LARGER_RATIO * finding.peak:
            return windows
    return 0


def _latest_effect(finding: Finding, result: ChartResult, windows: int) -> float:
    return finding.direction * float(nanmean(result.effect[-windows:, result.index[finding.key]]))
