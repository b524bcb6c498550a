"""Opens, revises and closes incidents, one window at a time."""

from datetime import datetime, timedelta

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.incidents import conditions, thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.diagnosis import diagnose
from driftloop.core.incidents.grouping import find_incident, reverses
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING, Event, Finding, Incident
from driftloop.core.incidents.recovery import update_recovery
from driftloop.core.incidents.settling import settle


def update_incidents(
    previous: list[Incident], findings: list[Finding], context: DiagnosisContext, label_horizon: timedelta
) -> list[Incident]:
    """The incidents that are open or lately closed after this window. Those in `previous` are changed in place.

    `findings` are this window's, of conditions and of charts. `label_horizon` is how long late labels may still revise
    a closed incident.
    """
    now = context.window.start
    forget_until = now - max(label_horizon, MEMORY_WINDOWS * context.calendar.size)
    incidents = [incident for incident in previous if _is_remembered(incident, forget_until)]
    from_charts = [finding for finding in findings if not finding.is_condition]

    for incident in incidents:
        _end_muted(incident, context)
        _follow_charts(incident, from_charts, context)
    for finding in conditions.follow(incidents, [finding for finding in findings if finding.is_condition], now):
        incident = conditions.incident_for(finding, incidents, context) or _open(finding, incidents, context)
        incident.findings.append(finding)
    for finding in from_charts:
        _add_finding(find_incident(finding, incidents, context) or _open(finding, incidents, context), finding)

    for incident in incidents:
        _revise(incident, context)
        settle(incident, context)
        if incident.is_open and not incident.active_findings:
            incident.close(now, "settled" if _has_settled(incident) else "recovered")
    return incidents


def supersede(incidents: list[Incident], promoted: datetime) -> None:
    """Close the incidents that a model promoted in that window answers."""
    for incident in incidents:
        if incident.is_open and incident.opened <= promoted and incident.kind in ANSWERED_BY_RETRAINING:
            incident.close(promoted, "retrained")
            incident.superseded = True


def carry_over(incidents: list[Incident], last_window: datetime) -> list[Incident]:
    """The incidents as they go on under a new reference, which has taken in whatever drift there was."""
    for incident in incidents:
        for finding in incident.active_findings:
            is_drift = finding.is_step or finding.trigger == "slow"
            if is_drift or incident.superseded:
                finding.end(last_window, settled=True)
        incident.superseded = False
        if incident.is_open and not incident.active_findings:
            incident.close(last_window, "settled")
    return incidents


def _is_remembered(incident: Incident, forget_until: datetime) -> bool:
    return incident.closed is None or incident.closed > forget_until or bool(incident.active_findings)


def _end_muted(incident: Incident, context: DiagnosisContext) -> None:
    """Muting a column does not mend it, so an incident that a mute ends is dismissed. No mute hides a broken schema."""
    now, reasons = context.window.start, []
    for mute in context.settings.column_mutes(context.window):
        for finding in incident.active_findings:
            if finding.fault != "schema" and mute.covers(finding.column, finding.series_segment):
                finding.end(now)
                reasons.append(f"{finding.column} was muted: {mute.reason}")
    if reasons and incident.is_open and not incident.active_findings:
        incident.close(now, "dismissed")
        incident.events.append(Event(now, "closed", reasons[0]))


def _follow_charts(incident: Incident, new_findings: list[Finding], context: DiagnosisContext) -> None:
    """End what is back to normal. A subject that has stepped the other way is over too, and that step is news."""
    followed = [each for each in incident.active_findings if not each.is_condition and each.trigger != "slow"]
    new_by_key = {finding.key: finding for finding in new_findings}
    reversed_subjects = {
        finding.subject
        for finding in followed
        if finding.key in new_by_key and reverses(new_by_key[finding.key], finding)
    }
    for finding in followed:
        if finding.is_step and finding.subject in reversed_subjects:
            finding.end(context.window.start)
        else:
            update_recovery(finding, context)


def _open(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident:
    """Add an incident for a finding that no other explains. It has no findings yet."""
    now = context.window.start
    onset = finding.since - context.delay_of(finding)
    if not finding.is_condition:
        # It cannot have begun while an earlier incident explained the same subject.
        onset = max([onset, *(other.last_off for other in incidents if other.findings_on(finding.subject))])
    opened_now = [incident for incident in incidents if incident.opened == now]
    incident = Incident(number=len(opened_now) + 1, opened=now, start=min(onset, now), last_off=now, severity="notice")
    incidents.append(incident)
    return incident


def _add_finding(incident: Incident, finding: Finding) -> None:
    """Keep the finding if it is new and there is room. Otherwise it shows that one already there goes on."""
    peers = [peer for peer in incident.findings_on(finding.subject) if not peer.is_condition]
    if finding.trigger == "slow" and any(peer.active and peer.trigger != "slow" for peer in peers):
        return  # the step says it already
    if not finding.sudden and _are_recovering(peers):
        return  # a chart's memory of the episode is no sign that it goes on
    repeated = next((peer for peer in peers if (peer.key, peer.direction) == (finding.key, finding.direction)), None)
    has_room = len(peers) < thresholds.MAX_FINDINGS_PER_SUBJECT and len(incident.findings) < thresholds.MAX_FINDINGS
    if repeated is not None and repeated.active:
        repeated.trigger, repeated.recovery_llr, repeated.recovery_windows = finding.trigger, 0.0, 0
    elif repeated is not None:
        _revive(repeated, finding)
    elif has_room or finding.trigger == "limit":
        incident.findings.append(finding)
    elif peers and not any(peer.active for peer in peers):
        incident.findings[incident.findings.index(peers[-1])] = finding


def _revive(ended: Finding, finding: Finding) -> None:
    """Follow an ended finding again. It keeps what was said of it."""
    ended.active, ended.settled, ended.ended = True, False, None
    ended.since, ended.effect, ended.windows = finding.since, finding.effect, 1
    ended.recovery_llr, ended.recovery_windows = 0.0, 0


def _are_recovering(findings: list[Finding]) -> bool:
    return any(finding.active for finding in findings) and not any(finding.out_of_control for finding in findings)


def _revise(incident: Incident, context: DiagnosisContext) -> None:
    """Bring an incident up to date with this window, if it shows in it or its rows' labels may have just come."""
    now = context.window.start
    if incident.is_open and incident.out_of_control:
        incident.last_off = now
    rests_on_labels = any(finding.from_labels or finding.about == "harm" for finding in incident.active_findings)
    if context.labels is not None and rests_on_labels:
        arrivals = context.labels.points[-1:] if incident.labels else _points_since_start(incident, context)
        # The first series is over every label.
        incident.labels = (incident.labels or 0) + sum(int(point.metric_values.sizes[0]) for point in arrivals)
    awaits_labels = now <= incident.last_off + context.label_delay + context.calendar.size
    was_answered = incident.resolution in ("accepted", "dismissed", "retrained")
    if (incident.out_of_control or awaits_labels) and not was_answered:
        diagnose(incident, context)


def _points_since_start(incident: Incident, context: DiagnosisContext) -> list[ChartPoint]:
    assert context.labels is not None
    return context.labels.points[context.labels.first_row_from(incident.start + context.label_delay) :]


def _has_settled(incident: Incident) -> bool:
    """Did its leading column stay where it had moved to? What a condition found can only have been mended."""
    if any(finding.is_condition for finding in incident.findings):
        return False
    leading = [finding for finding in incident.findings if finding.column in incident.columns[:1]]
    return any(finding.settled for finding in leading or incident.findings)
