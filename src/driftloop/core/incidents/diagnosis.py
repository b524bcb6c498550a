"""Gives an incident its kind, its action, the columns to blame, and a summary that says so."""

from driftloop.core.incidents import summary
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.label_analysis import analyse_labels
from driftloop.core.incidents.model import Incident
from driftloop.core.incidents.rules.kinds import classify_incident


def diagnose(incident: Incident, context: DiagnosisContext) -> None:
    """Diagnose the incident afresh from all its findings. Its kind may change as labels arrive."""
    analyse_labels(incident, context)
    diagnosis = classify_incident(incident, context)
    ranked = summary.rank_by_blame(incident.findings, diagnosis.kind, context.influence)
    incident.kind = diagnosis.kind
    incident.action = diagnosis.action
    incident.columns = summary.blamed_columns(ranked)
    incident.segments = summary.blamed_segments(ranked)
    incident.summary = f"{summary.what_happened(incident, ranked, context.calendar)} {diagnosis.meaning}"
