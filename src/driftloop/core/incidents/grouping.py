"""Which incident, if any, explains a finding. One change is one incident, and an old one never hides a new one."""

import numpy as np

from driftloop.core.data.arrays import nanmean
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding, Incident

_SHARP = 8.0  # with a z this large, the start is known to a window


def home(finding: Finding, incidents: list[Incident], context: DiagnosisContext) -> Incident | None:
    """`incidents` are the open ones and those that closed lately, oldest first."""
    open_now = [incident for incident in incidents if incident.closed is None or incident.superseded]
    if finding.fault:
        same = (i for i in open_now if any(_same_fault(finding, other) for other in i.faults))
        together = (i for i in open_now if i.faults and i.opened == context.window.start)
        # The first, partial window of a fault can look like drift.
        early = (
            i
            for i in open_now
            if _has_subject(i, finding) and i.start >= context.window.start - context.calendar.size and not i.faults
        )
        return next(same, None) or next(early, None) or next(together, None)
    candidates = [
        i for i in reversed(incidents if finding.from_labels else open_now) if not _outlived(i, finding, context)
    ]
    known = (
        i for i in candidates if _has_subject(i, finding) and (i.closed is None or i.out_of_control or i.superseded)
    )
    related = (i for i in candidates if _could_cause(i, finding, context) and _same_onset(i, finding, context))
    return next(known, None) or next(related, None)


def _same_fault(finding: Finding, other: Finding) -> bool:
    """Broken values trip several checks at once; a later burst of nulls in that column is another matter."""
    kinds = {finding.fault, other.fault}
    same_kind = (
        len(kinds) == 1
        or kinds <= {"units", "impossible"}
        or kinds == {"schema", "nulls"}
        or kinds == {"stuck", "recoded"}
    )
    return finding.column == other.column and same_kind and other.active


def _has_subject(incident: Incident, finding: Finding) -> bool:
    if any(other.subject == finding.subject for other in incident.findings):
        return True
    return any(other.active and other.column in (finding.column, finding.partner or None) for other in incident.faults)


def _outlived(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    """Has the finding gone on after the fault, or the closed incident, that might have explained it?"""
    causes = incident.faults or (incident.findings if incident.closed else [])
    if incident.superseded or not causes or any(cause.out_of_control and not cause.from_labels for cause in causes):
        return False
    rows_from = context.window.start - (context.delay if finding.from_labels else 0 * context.delay)
    return rows_from > incident.last_off + context.calendar.size + (
        context.delay / 2 if finding.from_labels else 0 * context.delay
    )


def _could_cause(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    if finding.about == "feedback" or incident.kind == "feedback":
        return False
    if not incident.faults:
        return True
    if any(fault.fault == "volume" for fault in incident.faults):
        return True  # what is left of a window need not be typical
    return finding.about != "feature" and any(context.matters(fault.column) for fault in incident.faults)


def _same_onset(incident: Incident, finding: Finding, context: DiagnosisContext) -> bool:
    chart_result = context.chart_result(finding)
    if chart_result is None:
        return False
    z = finding.direction * chart_result.z[:, chart_result.index[finding.key]]
    if finding.about != "feature" and incident.faults and z[-1] <= _SHARP:
        return True  # what a broken input does to the output varies from day to day
    slack = context.calendar.size * (1 if z[-1] > _SHARP else 3)
    due = incident.start + context.delay if finding.from_labels else incident.start
    if incident.start - slack <= finding.since <= due + slack:
        return True
    # A small effect takes long to prove, but its chart has leant that way ever since the incident began.
    first, began = chart_result.row(finding.since), chart_result.row(due)
    if first < began:  # or it was leaning by chance before that, and then stepped up with the rest
        return bool(z[-1] <= _SHARP and nanmean(z[first:began]) < 0.75 * nanmean(z[began:]))
    before, known = nanmean(z[began:first]), np.isfinite(z[began:first]).sum()
    return bool(known == 0 or (before >= nanmean(z[first:]) / 4 and before * np.sqrt(known) >= 2))
