"""Keeps an incident's findings of charts up to date: adds the new ones, and ends those that are over."""

from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.grouping import reverses
from driftloop.core.incidents.model import Finding, Incident
from driftloop.core.incidents.recovery import update_recovery


def end_what_is_over(incident: Incident, alarms: list[Finding], context: DiagnosisContext) -> None:
    """End what is back to normal. A subject that has stepped the other way is over too, and that step is news."""
    followed = [each for each in incident.active_findings if not each.is_condition and each.trigger != "slow"]
    alarm_of = {alarm.key: alarm for alarm in alarms}
    turned = [finding for finding in followed if finding.key in alarm_of and reverses(alarm_of[finding.key], finding)]
    reversed_subjects = {finding.subject for finding in turned}
    for finding in followed:
        if finding.is_step and finding.subject in reversed_subjects:
            finding.end(context.window.start)
        else:
            update_recovery(finding, context)


def add_finding(incident: Incident, finding: Finding) -> None:
    """Keep the finding if it is new and there is room. Otherwise it shows that one already there goes on."""
    peers = [peer for peer in incident.findings_on(finding.subject) if not peer.is_condition]
    if _adds_nothing(finding, peers):
        return
    repeated = next((peer for peer in peers if (peer.key, peer.direction) == (finding.key, finding.direction)), None)
    if repeated is not None:
        _renew(repeated, finding)
    elif finding.trigger == "limit" or _has_room(incident, peers):
        incident.findings.append(finding)
    elif peers and not any(peer.active for peer in peers):
        incident.findings[incident.findings.index(peers[-1])] = finding


def _adds_nothing(finding: Finding, peers: list[Finding]) -> bool:
    """Slow drift only restates a step, and a chart's memory of an episode is no sign that the episode goes on."""
    active = [peer for peer in peers if peer.active]
    if finding.trigger == "slow" and any(peer.trigger != "slow" for peer in active):
        return True
    are_recovering = bool(active) and not any(peer.out_of_control for peer in active)
    return are_recovering and not finding.sudden


def _has_room(incident: Incident, peers: list[Finding]) -> bool:
    return len(peers) < thresholds.MAX_FINDINGS_PER_SUBJECT and len(incident.findings) < thresholds.MAX_FINDINGS


def _renew(earlier: Finding, finding: Finding) -> None:
    """Take the same series' new alarm as a sign that it goes on, or has come back. What was said of it stays."""
    earlier.recovery_llr, earlier.recovery_windows = 0.0, 0
    if earlier.active:
        earlier.trigger = finding.trigger
    else:
        earlier.active, earlier.settled, earlier.ended = True, False, None
        earlier.since, earlier.effect, earlier.windows = finding.since, finding.effect, 1
