"""Opens, revises and closes incidents, one window at a time."""

from collections.abc import Collection
from datetime import datetime, timedelta

from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.incidents import conditions, following
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.diagnosis import diagnose
from driftloop.core.incidents.grouping import find_incident
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING, Event, Finding, Incident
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
    reported = [finding for finding in findings if finding.is_condition]
    alarms = [finding for finding in findings if not finding.is_condition]
    for incident in incidents:
        _end_muted(incident, context)
        following.end_what_is_over(incident, alarms, context)
    _assign(conditions.follow(incidents, reported, context), alarms, incidents, context)
    for incident in incidents:
        _revise(incident, context)
        settle(incident, context)
        _close_if_over(incident, now)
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


def end_unwatched(incidents: list[Incident], unwatched: Collection[str], last_window: datetime) -> None:
    """End what was found in columns and segments that are no longer watched."""
    for incident in incidents:
        ended = [
            (finding, f"{name} is no longer watched")
            for finding in incident.active_findings
            for name in (finding.series_column, finding.series_segment)
            if name in unwatched
        ]
        _set_aside(incident, ended, last_window)


def _set_aside(incident: Incident, ended: list[tuple[Finding, str]], window: datetime) -> None:
    """End these findings, each for its reason. That mends nothing, so an incident that it ends is dismissed."""
    for finding, _ in ended:
        finding.end(window)
    if ended and incident.is_open and not incident.active_findings:
        _, reason = ended[0]
        incident.close(window, "dismissed")
        incident.events.append(Event(window, "closed", reason))


def _is_remembered(incident: Incident, forget_until: datetime) -> bool:
    return incident.closed is None or incident.closed > forget_until or bool(incident.active_findings)


def _end_muted(incident: Incident, context: DiagnosisContext) -> None:
    """No mute hides a broken schema."""
    ended = [
        (finding, f"{finding.column} was muted: {mute.reason}")
        for mute in context.settings.column_mutes(context.window)
        for finding in incident.active_findings
        if finding.fault != "schema" and mute.covers(finding.column, finding.series_segment)
    ]
    _set_aside(incident, ended, context.window.start)


def _assign(
    new_conditions: list[Finding], alarms: list[Finding], incidents: list[Incident], context: DiagnosisContext
) -> None:
    """Put each finding in the incident that explains it, or in a new one. Conditions go first, as they explain most."""
    for finding in new_conditions:
        incident = conditions.incident_for(finding, incidents, context) or _open(finding, incidents, context)
        incident.findings.append(finding)
    for finding in alarms:
        incident = find_incident(finding, incidents, context) or _open(finding, incidents, context)
        following.add_finding(incident, finding)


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


def _revise(incident: Incident, context: DiagnosisContext) -> None:
    """Bring an incident up to date with this window, if it shows in it or its rows' labels may have just come."""
    now = context.window.start
    if incident.is_open and incident.out_of_control:
        incident.last_off = now
    _count_labels(incident, context)
    awaits_labels = now <= incident.last_off + context.label_delay + context.calendar.size
    was_answered = incident.resolution in ("accepted", "dismissed", "retrained")
    if (incident.out_of_control or awaits_labels) and not was_answered:
        diagnose(incident, context)


def _count_labels(incident: Incident, context: DiagnosisContext) -> None:
    """Count the labels that have come since an incident began, once it rests on them."""
    labels = context.labels
    if labels is None or not any(each.from_labels or each.about == "harm" for each in incident.active_findings):
        return
    first = -1 if incident.labels else labels.first_row_from(incident.start + context.label_delay)
    arrived = sum(int(point.metric_values.sizes[0]) for point in labels.points[first:])  # the first series has them all
    incident.labels = (incident.labels or 0) + arrived


def _close_if_over(incident: Incident, now: datetime) -> None:
    if incident.is_open and not incident.active_findings:
        incident.close(now, "settled" if _has_settled(incident) else "recovered")


def _has_settled(incident: Incident) -> bool:
    """Did its leading column stay where it had moved to? What a condition found can only have been mended."""
    if any(finding.is_condition for finding in incident.findings):
        return False
    leading = [finding for finding in incident.findings if finding.column in incident.columns[:1]]
    return any(finding.settled for finding in leading or incident.findings)
