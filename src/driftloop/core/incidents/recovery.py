"""Decides when a finding is back to normal, and what the charts must then forget."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.data.windows import DAY
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding, Incident

_TINY = 1e-300


def update_recovery(finding: Finding, context: DiagnosisContext) -> None:
    """Take one step of a sequential test of "back to normal" against "still as far off as it has been".

    If it is still off, this window's z has the mean `shift`; if it is normal, the mean 0. For normal noise, the log
    likelihood ratio of the two is shift * (shift / 2 - z). As in a CUSUM, the sum is kept from going below zero.
    """
    result = context.chart_result(finding)
    if result is None:
        shift = thresholds.RECOVERY_MAX_SHIFT_Z
        still_holds = any(condition.key == finding.key for condition in context.conditions)
        z = shift if still_holds else 0.0
    else:
        position = result.index[finding.key]
        z = float(finding.direction * result.z[-1, position])
        effect = float(finding.direction * result.effect[-1, position])
        if math.isnan(z):
            return
        finding.windows += 1
        finding.effect += (effect - finding.effect) * max(1 / finding.windows, thresholds.RECOVERY_EFFECT_WEIGHT)
        shift = _shift_if_still_off(finding, result)
        if effect < _negligible_effect(finding, context):
            z = min(z, 0.0)

    finding.recovery_llr = max(finding.recovery_llr + shift * (shift / 2 - z), 0.0)
    finding.recovery_windows = finding.recovery_windows + 1 if finding.recovery_llr else 0
    # Short windows give more chances to close by mistake.
    needed_llr = thresholds.RECOVERY_LLR + max(math.log(DAY / context.calendar.size), 0)
    if finding.recovery_llr >= needed_llr and finding.recovery_windows >= thresholds.RECOVERY_MIN_WINDOWS:
        finding.active, finding.ended = False, context.window.start


def _shift_if_still_off(finding: Finding, result: ChartResult) -> float:
    window_sigma = result.effect_sigma[result.index[finding.key]]
    sigma = window_sigma if window_sigma > 0 else finding.sigma
    effect = max(finding.effect, thresholds.RECOVERY_MIN_SHIFT_Z * finding.sigma)
    return min(effect / max(sigma, _TINY), thresholds.RECOVERY_MAX_SHIFT_Z)


def _negligible_effect(finding: Finding, context: DiagnosisContext) -> float:
    negligible = context.min_effect * thresholds.RECOVERED_MIN_EFFECT_SHARE
    if finding.fault == "units":
        return max(negligible, finding.peak * thresholds.RECOVERED_UNITS_PEAK_SHARE)
    return negligible


def column_restarts(incidents: list[Incident], window_size: timedelta) -> dict[str, datetime]:
    """When each column last recovered, or its broken feed was mended.

    Its charts forget what came before, or what they still remember of the episode would open it again.
    """
    recoveries: list[tuple[str, datetime]] = []
    for finding, ended in _ended_findings(incidents):
        if not finding.from_labels:
            recoveries.append((finding.series_column, ended))
            if finding.partner:
                recoveries.append((finding.partner, ended))
    for incident in _mended_faults(incidents):
        mended = incident.last_off + window_size
        recoveries += [(finding.series_column, mended) for finding in incident.findings if not finding.from_labels]
    restarts: dict[str, datetime] = {}
    for column, moment in recoveries:
        restarts[column] = max(restarts.get(column, moment), moment)
    return restarts


def labels_restart(
    incidents: list[Incident], now: datetime, window_size: timedelta, label_delay: timedelta
) -> datetime | None:
    """The same for the labels' charts. After a broken feed, they restart once the labels of its rows have passed."""
    recoveries = [ended for finding, ended in _ended_findings(incidents) if finding.from_labels]
    for incident in _mended_faults(incidents):
        labels_passed = incident.last_off + window_size + label_delay
        if labels_passed <= now and any(finding.from_labels for finding in incident.findings):
            recoveries.append(labels_passed)
    return max(recoveries, default=None)


def _ended_findings(incidents: list[Incident]) -> Iterator[tuple[Finding, datetime]]:
    for incident in incidents:
        for finding in incident.findings:
            if finding.ended:
                yield finding, finding.ended


def _mended_faults(incidents: list[Incident]) -> Iterator[Incident]:
    for incident in incidents:
        faults = incident.faults
        if faults and not any(fault.out_of_control for fault in faults):
            yield incident
