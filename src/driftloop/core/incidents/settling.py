"""Decides when a change has held for long enough to be the new normal."""

from collections import defaultdict
from datetime import timedelta

from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding, Incident


def settle(incident: Incident, context: DiagnosisContext) -> None:
    """End the findings of each subject that has stayed where it moved to. Conditions and fixed limits never settle."""
    slow = [finding for finding in incident.active_findings if finding.trigger == "slow"]
    slow_has_held = bool(slow) and _time_since_news(slow, context) >= thresholds.SLOW_SETTLE_FACTOR * _hold(context)
    settled = slow if slow_has_held else []
    for steps in _steps_by_subject(incident):
        if not context.settings.textbook and _has_held(steps, context):
            settled += steps
    for finding in settled:
        finding.end(context.window.start, settled=True)


def _steps_by_subject(incident: Incident) -> list[list[Finding]]:
    """The active steps, but for those of a subject that is past a fixed limit, which cannot become normal."""
    past_a_limit = {finding.subject for finding in incident.active_findings if finding.trigger == "limit"}
    by_subject: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for finding in incident.active_findings:
        if finding.is_step and finding.subject not in past_a_limit:
            by_subject[finding.subject].append(finding)
    return list(by_subject.values())


def _has_held(steps: list[Finding], context: DiagnosisContext) -> bool:
    age = context.window.start - min(step.since for step in steps)
    if age >= _longest_hold(context) and _time_since_news(steps, context) > timedelta(0):
        return True  # it is still moving, and the charts will follow it from here
    hold = _hold(context)
    if any(step.family in ("loss", "slice") for step in steps):
        hold *= thresholds.SLOW_SETTLE_FACTOR
    # Until its rows' labels have come, nobody knows that it is harmless.
    wait_for_labels = context.label_delay + thresholds.LASTING_WINDOWS * context.calendar.size
    is_off = any(step.out_of_control for step in steps)
    return is_off and age >= wait_for_labels and _time_unchanged(steps, context) >= hold


def _time_unchanged(steps: list[Finding], context: DiagnosisContext) -> timedelta:
    """Since it was first told, or last went further. A series that joins late is only another view of it."""
    first_told = min(step.told or step.since for step in steps)
    developments = [step.told for step in steps if step.update and step.told]
    return context.window.start - max([first_told, *developments])


def _time_since_news(findings: list[Finding], context: DiagnosisContext) -> timedelta:
    return context.window.start - max(finding.told or finding.since for finding in findings)


def _hold(context: DiagnosisContext) -> timedelta:
    return max(thresholds.SETTLE_TIME, thresholds.SETTLE_MIN_WINDOWS * context.calendar.size)


def _longest_hold(context: DiagnosisContext) -> timedelta:
    return max(thresholds.MAX_SETTLE_TIME, thresholds.SLOW_SETTLE_FACTOR * _hold(context))
