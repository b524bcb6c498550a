"""Gives an incident its kind, action, severity, the columns to blame, and a summary that says so."""

from datetime import datetime

from driftloop.core.data.settings import Kind
from driftloop.core.incidents import summary
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.developments import update_description
from driftloop.core.incidents.label_analysis import analyse_labels
from driftloop.core.incidents.model import Event, Finding, Incident
from driftloop.core.incidents.rules.kinds import classify_incident
from driftloop.core.incidents.severity import pages_now


def diagnose(incident: Incident, context: DiagnosisContext) -> None:
    """Diagnose the incident afresh from all its findings, and record what is new. Labels may change its kind."""
    now, earlier_kind, is_new = context.window.start, incident.kind, not incident.summary
    for finding in incident.findings:
        if finding.out_of_control:
            update_description(finding, context)
    analyse_labels(incident, context)
    diagnosis = classify_incident(incident, context)
    ranked = summary.rank_by_blame(incident.findings, diagnosis.kind, context.influence)
    incident.kind = diagnosis.kind
    incident.action = diagnosis.action
    incident.columns = summary.blamed_columns(ranked)
    incident.segments = summary.blamed_segments(ranked)
    described = summary.described_findings(ranked)
    if described:
        incident.summary = f"{summary.what_happened(ranked)} {diagnosis.meaning}".strip()

    starts_paging = incident.severity == "notice" and incident.is_open and pages_now(incident, context.settings)
    if starts_paging:
        incident.severity = "page"
    if is_new or starts_paging:
        incident.events.append(Event(now, "opened" if is_new else "paged", incident.summary))
    elif news := _news(incident, earlier_kind, described, now):
        incident.events.append(Event(now, "changed", news))


def _news(incident: Incident, earlier_kind: Kind, described: list[Finding], now: datetime) -> str:
    """What this window has added to an incident; empty if nothing."""
    if incident.kind != earlier_kind:
        return f"Its kind is now {incident.kind}. {incident.summary}"
    return " ".join(finding.update or finding.sentence for finding in described if finding.told == now)
