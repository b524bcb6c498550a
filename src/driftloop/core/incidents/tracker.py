"""Opens, revises and closes incidents, one window at a time."""

from datetime import datetime, timedelta

from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.data.windows import Window
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.diagnosis import diagnose
from driftloop.core.incidents.findings import collect_findings, update_description
from driftloop.core.incidents.grouping import find_incident
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING, Finding, Incident
from driftloop.core.incidents.recovery import update_recovery


def update_incidents(previous: list[Incident], context: DiagnosisContext, label_horizon: timedelta) -> list[Incident]:
    """The incidents that are open or lately closed after this window. Those in `previous` are changed in place.

    `label_horizon` is how long late labels may still revise a closed incident.
    """
    now = context.window.start
    forget_until = now - max(label_horizon, MEMORY_WINDOWS * context.calendar.size)
    incidents = [incident for incident in previous if _is_remembered(incident, forget_until)]
    for incident in incidents:
        for finding in incident.findings:
            if finding.active:
                update_recovery(finding, context)
    for finding in collect_findings(context):
        _assign(finding, incidents, context)
    for incident in incidents:
        if incident.out_of_control:
            _revise(incident, context)
        if _should_close(incident, now, context.calendar.size):
            incident.closed = now
    return incidents


def supersede(incidents: list[Incident], promoted: datetime) -> None:
    """Close the incidents that a model promoted in that window answers."""
    for incident in incidents:
        if incident.is_open and incident.opened <= promoted and incident.kind in ANSWERED_BY_RETRAINING:
            incident.closed, incident.superseded = promoted, True


def overlaps_fault(incidents: list[Incident], span: Window) -> bool:
    """Was a feed broken at any time in that span?"""
    return any(
        incident.action == "fix_data" and incident.start < span.end and incident.last_off >= span.start
        for incident in incidents
    )


def _is_remembered(incident: Incident, forget_until: datetime) -> bool:
    return incident.closed is None or incident.superseded or incident.closed > forget_until


def _assign(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> None:
    """Add a finding to the incident that explains it, opening one if none does."""
    incident = find_incident(finding, incidents, context)
    if incident is None:
        incident = _new_incident(finding, incidents, context)
        incidents.append(incident)
    # What a fault or a closed incident no longer explains has moved on to this one.
    for other in incidents:
        if other is not incident and (other.faults or other.closed):
            for superseded in other.findings_on(finding.subject):
                if not superseded.fault:
                    superseded.active = False
    _add_finding(incident, finding)


def _add_finding(incident: Incident, finding: Finding) -> None:
    """Keep the finding if it is new and there is room. Otherwise it shows that one already there goes on."""
    peers = incident.findings_on(finding.subject)
    if not finding.sudden and _are_recovering(peers):
        return  # a chart's memory of the episode is no sign that it goes on
    repeated = next((peer for peer in peers if (peer.key, peer.direction) == (finding.key, finding.direction)), None)
    if repeated is not None:
        _reactivate(repeated, by=finding)
        if finding.fault and not repeated.fault:
            repeated.fault, repeated.sentence = finding.fault, ""
    elif finding.fault or _has_room(incident, peers):
        incident.findings.append(finding)
    elif peers:
        _reactivate(peers[0], by=finding)


def _are_recovering(findings: list[Finding]) -> bool:
    return any(finding.active for finding in findings) and not any(finding.out_of_control for finding in findings)


def _has_room(incident: Incident, peers: list[Finding]) -> bool:
    return len(peers) < thresholds.MAX_FINDINGS_PER_SUBJECT and len(incident.findings) < thresholds.MAX_FINDINGS


def _reactivate(finding: Finding, by: Finding) -> None:
    if finding.fault == "units" and not by.fault:
        return  # ordinary drift in the column is no sign that its unit is wrong again
    finding.active, finding.recovery_llr, finding.recovery_windows = True, 0.0, 0


def _new_incident(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident:
    """An incident for a finding that no other explains. It has no findings yet."""
    now = context.window.start
    same_subject = [incident for incident in incidents if incident.findings_on(finding.subject)]
    onset = now if finding.fault else finding.since - context.delay_of(finding)
    # It cannot have begun while an earlier incident explained the same subject.
    start = max([onset, *(incident.last_off for incident in same_subject)])
    opened_now = [incident for incident in incidents if incident.opened == now]
    return Incident(
        number=len(opened_now) + 1,
        opened=now,
        start=min(start, now),
        last_off=now,
        hysteresis_windows=0 if finding.fault else _hysteresis_windows(same_subject, context),
    )


def _hysteresis_windows(same_subject: list[Incident], context: DiagnosisContext) -> int:
    """How long drift that has come back must stay away before it closes. The wait grows with each return."""
    earlier_drift = [incident for incident in same_subject if incident.closed and not incident.faults]
    if not earlier_drift:
        return 0
    latest = earlier_drift[-1]
    gap = (context.window.start - latest.last_off) // context.calendar.size
    if gap > thresholds.RECURRENCE_WINDOWS:
        return 0
    wait = thresholds.RECURRENCE_WAIT_FACTOR * max(gap, latest.hysteresis_windows)
    return min(wait, thresholds.RECURRENCE_WINDOWS)


def _revise(incident: Incident, context: DiagnosisContext) -> None:
    """Bring an incident that is out of control up to date with this window."""
    if _cause_continues(incident):
        incident.last_off = context.window.start
    for finding in incident.findings:
        if finding.out_of_control:
            update_description(finding, context)
    if context.labels is not None and any(finding.from_labels for finding in incident.findings):
        arrived = int(context.labels.metric_values.sizes[0])  # the first series is over every label
        incident.labels = (incident.labels or 0) + arrived
    diagnose(incident, context)


def _cause_continues(incident: Incident) -> bool:
    """A fault's effects, or a closed incident's late labels, can be out of control after the cause has ended."""
    if incident.faults:
        return any(fault.out_of_control for fault in incident.faults)
    return incident.is_open and incident.out_of_control


def _should_close(incident: Incident, now: datetime, window_size: timedelta) -> bool:
    if not incident.is_open or any(finding.active for finding in incident.findings):
        return False
    wait = incident.hysteresis_windows * window_size
    if not incident.faults:
        # Drift that has lasted must stay away for longer before it is believed gone.
        lasted = incident.last_off - incident.opened
        wait = max(wait, min(lasted * thresholds.CLOSING_WAIT_SHARE, thresholds.CLOSING_MAX_WAIT_WINDOWS * window_size))
    return now - incident.last_off >= wait
