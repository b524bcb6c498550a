"""Which incident, if any, explains a finding. One change is one incident, and an old one never hides a new one."""

import numpy as np

from driftloop.core.data.arrays import Floats, nanmean
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding, Incident


def find_incident(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident | None:
    """The newest incident that follows the same change; or else the newest that could cause it and began with it.

    `incidents` are those open or lately closed, oldest first.
    """
    # A broken limit may page, so it must not vanish into a closed incident.
    candidates = [incident for incident in reversed(incidents) if incident.is_open or finding.trigger != "limit"]
    for explains in (_follows_same_change, _began_with_it):
        for incident in candidates:
            if explains(incident, finding, context):
                return incident
    return None


def _follows_same_change(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    return _follows_subject(incident, finding, context) or _condition_explains(incident, finding)


def _began_with_it(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    """Slow drift may be a faint part of a change that has been told already. The rest of it shares one open notice."""
    if finding.trigger != "slow":
        return _could_cause(incident, finding, context) and _began_together(incident, finding, context)
    if _is_slow_drift(incident):
        return incident.is_open
    gap = abs(finding.since - context.delay_of(finding) - incident.start)
    has_lasted = incident.is_open or incident.resolution == "settled"
    return has_lasted and not incident.faults and gap <= thresholds.VAGUE_ONSET_WINDOWS * context.calendar.size


def reverses(finding: Finding, earlier: Finding) -> bool:
    """Has the same series now stepped the other way?"""
    return finding.is_step and earlier.is_step and finding.key == earlier.key and finding.direction != earlier.direction


def _is_slow_drift(incident: Incident) -> bool:
    return all(finding.trigger == "slow" for finding in incident.findings)


def _follows_subject(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    """Is the incident following this subject, or was it until a moment ago? A reversal is another change."""
    peers = [peer for peer in incident.findings_on(finding.subject) if not peer.is_condition]
    if any(peer.active and (peer.trigger != "slow" or _steps_with(finding, peer, context)) for peer in peers):
        return True
    return incident.is_open and _has_just_recovered(peers, finding, context)


def _has_just_recovered(peers: list[Finding], finding: Finding, context: DiagnosisContext) -> bool:
    if any(peer.settled or reverses(finding, peer) for peer in peers):
        return False
    lately = context.window.start - thresholds.VAGUE_ONSET_WINDOWS * context.calendar.size
    return any(peer.ended is not None and peer.ended >= lately for peer in peers)


def _steps_with(finding: Finding, slow_drift: Finding, context: DiagnosisContext) -> bool:
    """Did a step begin before the slow drift was reported? Then they are one change, and a later step is another."""
    has_turned = finding.key == slow_drift.key and finding.direction != slow_drift.direction
    return finding.since <= (slow_drift.told or context.window.start) and not has_turned


def _condition_explains(incident: Incident, finding: Finding) -> bool:
    """A hurt model's labels will look wrong, as will a bad release's outputs. The condition tells if they worsen."""
    conditions = [condition for condition in incident.active_findings if condition.is_condition]
    topics = {condition.about for condition in conditions}
    if finding.from_labels or finding.about == "business":
        return bool(topics & {"harm", "release"})
    if finding.about == "output" and "release" in topics:
        return True
    broken_columns = {condition.column for condition in conditions if condition.fault}
    return finding.trigger == "limit" and finding.column in broken_columns


def _could_cause(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    """A fault cannot, since the charts leave out the rows that it spoilt."""
    if incident.faults or incident.kind == "feedback" or _is_slow_drift(incident):
        return False
    if any(reverses(finding, peer) for peer in incident.findings):
        return False
    if incident.is_open:
        return not any(peer.settled for peer in incident.findings_on(finding.subject))
    # Late labels can be about the rows of an incident that has closed. They do not all take the same time, so half the
    # delay is allowed for stragglers.
    delay = context.delay_of(finding)
    rows_logged = context.window.start - delay
    return finding.from_labels and rows_logged <= incident.last_off + context.calendar.size + delay / 2


def _began_together(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    """Did the finding's chart begin to move when the incident began, allowing for the labels' delay?"""
    result = context.chart_result(finding)
    if result is None:
        return False
    z = finding.direction * result.z[:, result.index[finding.key]]
    is_faint = bool(z[-1] <= thresholds.SHARP_ONSET_Z)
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
