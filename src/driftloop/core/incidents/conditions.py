"""Follows the conditions that checks report, from the window in which each begins to that in which it ends."""

from datetime import datetime

from driftloop.core.data.conditions import Condition
from driftloop.core.data.windows import Window
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import About, Finding, Incident


def as_finding(condition: Condition, window: datetime) -> Finding:
    """The finding of a condition that is reported in that window."""
    about: About = "table" if condition.kind == "fault" else condition.kind
    return Finding(
        key=(condition.segment, condition.column, condition.check),
        about=about,
        family="",
        partner="",
        direction=1,
        since=condition.rows.start,
        effect=condition.size,
        sigma=0.0,
        peak=condition.size,
        segment=condition.segment,
        fault=condition.check if condition.kind == "fault" else "",
        sentence=condition.sentence,
        told=window,
        rows_end=condition.rows.end,
    )


def as_condition(finding: Finding) -> Condition:
    """The inverse of `as_finding`, as the condition last stood."""
    kind = finding.about if finding.about in ("harm", "release", "feedback") else "fault"
    rows = Window(finding.since, finding.rows_end or finding.since)
    check = finding.fault or finding.key[2]
    return Condition(kind, check, finding.column, finding.sentence, rows, finding.effect, finding.series_segment)


def is_same_condition(first: Finding, second: Finding) -> bool:
    """A fault that spreads to another segment is the same fault, but another version is another release."""
    if first.fault or second.fault:
        return first.fault == second.fault and first.column == second.column
    return first.about == second.about and first.key == second.key


def follow(incidents: list[Incident], reported: list[Finding], context: DiagnosisContext) -> list[Finding]:
    """Bring each active condition up to date with those reported in this window. Returns those that are new."""
    now = context.window.start
    known = [finding for incident in incidents for finding in incident.active_findings if finding.is_condition]
    for finding in known:
        report = next((each for each in reported if is_same_condition(finding, each)), None)
        if report is not None:
            _renew(finding, report, now)
        elif context.can_show_recovery:
            _count_absence(finding, now)
    return [report for report in reported if not any(is_same_condition(finding, report) for finding in known)]


def _count_absence(finding: Finding, window: datetime) -> None:
    finding.recovery_windows += 1
    if finding.recovery_windows >= thresholds.RECOVERY_MIN_WINDOWS:
        finding.end(window)


def _renew(finding: Finding, report: Finding, window: datetime) -> None:
    keeps_growing = bool(finding.update) and report.effect > max(finding.effect, finding.peak)
    finding.recovery_windows, finding.effect, finding.rows_end = 0, report.effect, report.rows_end
    has_grown = report.effect >= thresholds.LARGER_RATIO * finding.peak
    if finding.told is None:  # it was stored without a dated sentence
        finding.sentence, finding.told, finding.peak = report.sentence, window, report.effect
    elif has_grown:
        finding.update, finding.told, finding.peak = report.sentence, window, report.effect
    elif keeps_growing or (finding.about == "harm" and window - finding.told >= thresholds.HARM_UPDATE_TIME):
        finding.update = report.sentence  # it is no news, but the latest figures are what matter


def incident_for(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident | None:
    """The incident that a new condition belongs to, if it should not have one of its own."""
    ongoing = [incident for incident in reversed(incidents) if incident.is_open or incident.superseded]
    for belongs in (_broke_together, _is_more_harm, _foretold):
        for incident in ongoing:
            if belongs(incident, finding, context):
                return incident
    return None


def _is_more_harm(incident: Incident, condition: Finding, _context: DiagnosisContext) -> bool:
    """A model is hurt only once, however many measures or segments show it."""
    return condition.about == "harm" and any(other.about == "harm" for other in incident.active_findings)


def _broke_together(incident: Incident, fault: Finding, context: DiagnosisContext) -> bool:
    """One cause often breaks many columns in the same way, or one column in several."""
    if not fault.fault or incident.opened != context.window.start:
        return False
    return any(other.fault == fault.fault or other.column == fault.column for other in incident.faults)


def _foretold(incident: Incident, condition: Finding, context: DiagnosisContext) -> bool:
    """Is it an open notice of the change that has now proved to be harm, or a bad release?"""
    is_plain_notice = incident.is_open and not any(finding.is_condition for finding in incident.findings)
    if condition.about not in ("harm", "release") or not is_plain_notice:
        return False
    signs = [finding for finding in incident.active_findings if finding.trigger != "slow"]
    if any(finding.from_labels or finding.about == "business" for finding in signs):
        return True
    began_together = abs(incident.start - condition.since) <= thresholds.VAGUE_ONSET_WINDOWS * context.calendar.size
    return began_together and _could_hurt(signs, context)


def _could_hurt(findings: list[Finding], context: DiagnosisContext) -> bool:
    """Have the model's outputs moved, or many of its features?"""
    moved_features = {finding.column for finding in findings if finding.is_feature_shift}
    return any(finding.about == "output" for finding in findings) or context.is_broad_change(len(moved_features))
