"""Which incident, if any, explains a finding. One change is one incident, and an old one never hides a new one."""

import numpy as np

from driftloop.core.data.arrays import Floats, nanmean
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Fault, Finding, Incident

# Broken values trip several checks at once. Each of these pairs, in one column, is one fault.
_RELATED_FAULTS: tuple[set[Fault], ...] = ({"units", "impossible"}, {"schema", "nulls"}, {"stuck", "recoded"})


def find_incident(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident | None:
    """The incident that a finding belongs to. `incidents` are those open or lately closed, oldest first."""
    # A superseded incident goes on for as long as the old model serves.
    ongoing = [incident for incident in incidents if incident.is_open or incident.superseded]
    if finding.fault:
        return _incident_for_fault(finding, ongoing, context)
    # Late labels can be about the rows of an incident that has closed.
    return _incident_for_drift(finding, incidents if finding.from_labels else ongoing, context)


def _incident_for_fault(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident | None:
    """The incident with the same fault; or one that took it for drift; or one of other faults that began with it."""
    for incident in incidents:
        if any(_is_same_fault(finding, fault) for fault in incident.faults):
            return incident
    # The first, partial window of a fault can look like drift.
    previous_window = context.window.start - context.calendar.size
    for incident in incidents:
        if not incident.faults and incident.start >= previous_window and _covers_subject(incident, finding):
            return incident
    for incident in incidents:
        if incident.faults and incident.opened == context.window.start:
            return incident
    return None


def _incident_for_drift(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident | None:
    """The newest incident on the same subject; or else the newest that could cause it and began at the same time."""
    candidates = [incident for incident in reversed(incidents) if not _has_outlasted(finding, incident, context)]
    for incident in candidates:
        is_live = incident.is_open or incident.out_of_control or incident.superseded
        if is_live and _covers_subject(incident, finding):
            return incident
    for incident in candidates:
        if _could_cause(incident, finding, context) and _began_together(incident, finding, context):
            return incident
    return None


def _is_same_fault(finding: Finding, fault: Finding) -> bool:
    same_kind = finding.fault == fault.fault or {finding.fault, fault.fault} in _RELATED_FAULTS
    return fault.active and same_kind and finding.column == fault.column


def _covers_subject(incident: Incident, finding: Finding) -> bool:
    """Does the incident have a finding on the same subject, or an active fault in one of this finding's columns?"""
    if incident.findings_on(finding.subject):
        return True
    columns = {finding.column, finding.partner} if finding.partner else {finding.column}
    return any(fault.active and fault.column in columns for fault in incident.faults)


def _has_outlasted(finding: Finding, incident: Incident, context: DiagnosisContext) -> bool:
    """Has the finding gone on after the fault, or the closed incident, that might have explained it?"""
    if incident.superseded or (incident.is_open and not incident.faults):
        return False
    causes = incident.faults or incident.findings
    if any(cause.out_of_control and not cause.from_labels for cause in causes):
        return False
    delay = context.delay_of(finding)
    rows_logged = context.window.start - delay
    # Labels do not all take the same time, so half the delay is allowed for stragglers.
    return rows_logged > incident.last_off + context.calendar.size + delay / 2


def _could_cause(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    if finding.about == "feedback" or incident.kind == "feedback":
        return False
    faults = incident.faults
    if not faults:
        return True
    if any(fault.fault == "volume" for fault in faults):
        return True  # what is left of a window need not be typical
    return finding.about != "feature" and any(context.is_influential(fault.column) for fault in faults)


def _began_together(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    """Did the finding's chart begin to move when the incident began, allowing for the labels' delay?"""
    result = context.chart_result(finding)
    if result is None:
        return False
    z = finding.direction * result.z[:, result.index[finding.key]]
    is_faint = bool(z[-1] <= thresholds.SHARP_ONSET_Z)
    if is_faint and incident.faults and finding.about != "feature":
        return True  # what a broken input does to the output varies from day to day

    slack = context.calendar.size * (1 if z[-1] > thresholds.SHARP_ONSET_Z else thresholds.VAGUE_ONSET_WINDOWS)
    due = incident.start + context.delay_of(finding)
    if incident.start - slack <= finding.since <= due + slack:
        return True

    finding_row, incident_row = result.first_row_from(finding.since), result.first_row_from(due)
    if finding_row < incident_row:
        return is_faint and _stepped_up(before=z[finding_row:incident_row], after=z[incident_row:])
    return _was_already_leaning(before=z[incident_row:finding_row], after=z[finding_row:])


def _stepped_up(before: Floats, after: Floats) -> bool:
    """A chart can lean by chance before an incident, and then step up with the rest."""
    return bool(nanmean(before) < thresholds.STEP_UP_SHARE * nanmean(after))


def _was_already_leaning(before: Floats, after: Floats) -> bool:
    """A small effect takes long to prove, but its chart has leant that way ever since the incident began."""
    windows = np.isfinite(before).sum()
    if not windows:
        return True
    lean = nanmean(before)
    is_significant = lean * np.sqrt(windows) >= thresholds.LEANING_MIN_Z
    return bool(is_significant and lean >= thresholds.LEANING_SHARE * nanmean(after))
