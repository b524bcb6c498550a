"""Decides when a change has held for long enough to be the new normal."""

from collections import defaultdict
from datetime import timedelta

from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding, Incident


def settle(incident: Incident, context: DiagnosisContext) -> None:
    """End the findings of each subject that has stayed where it moved to. Conditions and fixed limits never settle."""
    now = context.window.start
    by_subject: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    past_a_limit = {finding.subject for finding in incident.active_findings if finding.trigger == "limit"}
    for finding in incident.active_findings:
        if finding.is_step and finding.subject not in past_a_limit:
            by_subject[finding.subject].append(finding)
    slow = [finding for finding in incident.active_findings if finding.trigger == "slow"]
    if slow and _time_since_news(slow, context) >= thresholds.SLOW_SETTLE_FACTOR * _hold(context):
        for finding in slow:
            finding.end(now, settled=True)
    if context.settings.textbook:
        return
    for findings in by_subject.values():
        if _has_held(findings, context):
            for finding in findings:
                finding.end(now, settled=True)


def _has_held(findings: list[Finding], context: DiagnosisContext) -> bool:
    age = context.window.start - min(finding.since for finding in findings)
    if age >= _longest_hold(context) and _time_since_news(findings, context) > timedelta(0):
        return True  # it is still moving, and the charts will follow it from here
    hold = _hold(context)
    if any(finding.family in ("loss", "slice") for finding in findings):
        hold *= thresholds.SLOW_SETTLE_FACTOR
    # Until its rows' labels have come, nobody knows that it is harmless.
    wait_for_labels = context.label_delay + thresholds.LASTING_WINDOWS * context.calendar.size
    is_off = any(finding.out_of_control for finding in findings)
    # A series that joins late is another view of the same change, and no news.
    told = [finding.told or finding.since for finding in findings]
    developments = [finding.told for finding in findings if finding.update and finding.told]
    return is_off and age >= wait_for_labels and context.window.start - max([min(told), *developments]) >= hold


def _time_since_news(findings: list[Finding], context: DiagnosisContext) -> timedelta:
    return context.window.start - max(finding.told or finding.since for finding in findings)


def _hold(context: DiagnosisContext) -> timedelta:
    return max(thresholds.SETTLE_TIME, thresholds.SETTLE_MIN_WINDOWS * context.calendar.size)


def _longest_hold(context: DiagnosisContext) -> timedelta:
    return max(thresholds.MAX_SETTLE_TIME, thresholds.SLOW_SETTLE_FACTOR * _hold(context))
