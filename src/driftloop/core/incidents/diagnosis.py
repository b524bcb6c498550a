"""An incident's kind, what is to blame, what to do, and the summary that says so."""

import math
from typing import NamedTuple

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.data.settings import Action
from driftloop.core.incidents.context import DiagnosisContext, mean_effect, mean_z, reading
from driftloop.core.incidents.findings import LARGE, is_broad
from driftloop.core.incidents.model import Finding, Incident, Kind
from driftloop.core.incidents.sentences import pair

_PLAIN = 7.0  # sigmas
_TOLD_FIRST = {
    "label": ("label", "performance"),
    "concept": ("performance", "business", "label"),
    "skew": ("skew",),
    "bias": ("bias",),
}
_TOLD = 2  # findings put into words
_CLEAREST = ("units", "stuck", "schema", "volume", "nulls", "recoded", "impossible", "")


class Diagnosis(NamedTuple):
    kind: Kind
    action: Action
    meaning: str


def revise(incident: Incident, context: DiagnosisContext) -> None:
    if context.labels and any(finding.from_labels and finding.out_of_control for finding in incident.findings):
        _read_labels(incident, context.labels, context.baseline.target.label or "")
    diagnosis = _diagnose(incident, context)
    ranked = _rank(incident, diagnosis.kind, context)
    incident.kind, incident.action = diagnosis.kind, diagnosis.action
    incident.columns = list(dict.fromkeys(name for f in ranked for name in (f.column, f.partner, *f.blamed) if name))
    top = [finding for finding in ranked if finding.subject == ranked[0].subject]
    incident.segments = list(dict.fromkeys(finding.segment for finding in top if finding.segment))
    incident.summary = f"{_story(incident, ranked, context)} {diagnosis.meaning}"


def _read_labels(incident: Incident, labels: ChartResult, column: str) -> None:
    """Which of three stories fits: the label mix moved, the inputs moved, or the relation between them did."""
    since = min(finding.since for finding in incident.findings if finding.from_labels and finding.active)

    def change(metric: str) -> float:
        key = ("", column, metric)
        if key not in labels.index:
            return math.nan
        index = labels.index[key]
        return mean_effect(labels, key, since) * labels.unit[index]

    if ("", column, "arrived_error") in labels.index and math.isfinite(change("arrived_error")):
        usual, expected = (reading(labels, ("", column, metric))[0] for metric in ("arrived_error", "expected_error"))
        incident.errors = usual + change("arrived_error"), expected + change("expected_error"), usual
    # Once the labels have raised an alarm, this is one question and not one of hundreds, so it needs less proof.
    loss = ("", column, "excess_loss")
    incident.degraded = mean_z(labels, loss, since) > 3 and mean_effect(labels, loss, since) > 0.2
    mixes = [
        s.metric for s in labels.series if not s.segment and s.metric.startswith(("arrived_share", "arrived_rank"))
    ]
    mix = max(mixes, key=lambda metric: abs(mean_z(labels, ("", column, metric), since)))
    suffix = mix[mix.index(":") :] if ":" in mix else ""
    moved = (
        abs(mean_z(labels, ("", column, mix), since)) > 3 and abs(mean_effect(labels, ("", column, mix), since)) > 0.07
    )
    misfit = {
        "label": abs(change(f"output_given_label{suffix}")),
        "inputs": abs(change(f"residual{suffix}")),
        "concept": abs(change(mix) - change(f"residual{suffix}")),
    }
    unexplained = mean_z(labels, ("", column, "excess_given_label"), since) > 3
    if math.isnan(misfit["inputs"]):
        incident.cause = "label"
    elif not moved or (unexplained and change("excess_given_label") > change("excess_loss") / 2):
        incident.cause = "concept"
    else:
        incident.cause = min(misfit, key=misfit.__getitem__)


def _diagnose(incident: Incident, context: DiagnosisContext) -> Diagnosis:
    findings = incident.findings
    if incident.faults:
        return Diagnosis("data_fault", "fix_data", "Fix the feed; retraining is blocked while this lasts.")
    about = {finding.about for finding in findings}
    if "feedback" in about:
        return Diagnosis(
            "feedback",
            "escalate",
            "Retraining again will not help: add features, try another model, or retire this one.",
        )
    if skew := _skew(incident, context):
        return skew
    losses = [f for f in findings if f.about in ("performance", "business") and f.family != "label"]
    groups = context.baseline.reference.schema.segments_of(context.baseline.reference.settings.groups)
    if "bias" in about and (
        not losses or any(finding.segment in groups for finding in findings if finding.about != "bias")
    ):
        return Diagnosis("bias", "investigate", "The model treats this group differently from the rest.")
    if incident.degraded:
        losses += [finding for finding in findings if finding.about in ("label", "performance")]
    hurt = any(finding.active for finding in losses)
    # A false alarm must not cost a retrain, so a marginal one waits for a second window to agree.
    proven = any(f.active and (f.effect > _PLAIN * f.sigma or f.windows - f.recovery_windows > 1) for f in losses)
    action: Action = "retrain" if proven else "wait" if hurt else "investigate"
    errors = _errors(incident, context)
    abrupt = {
        f.column for f in findings
        if f.about == "feature" and f.family in ("location", "share") and not f.key[0] and f.peak >= LARGE
        and f.since <= incident.start + 2 * context.calendar.size
    }  # fmt: skip
    broad = is_broad(len(abrupt), len(context.features))
    new_class = any(finding.metric == "arrived_unseen_rate" for finding in findings)
    if new_class or (incident.cause == "label" and ("label" in about or losses or "performance" in about)):
        return Diagnosis("label", action, f"The mix of labels has moved.{errors}")
    if losses and broad and _collapsed(incident):
        meaning = (
            f"{len(abrupt)} of {len(context.features)} features moved at once.{errors} Have someone look before "
            "retraining."
        )
        return Diagnosis("reality", "escalate" if hurt else "investigate", meaning)
    if losses and all(finding.about == "business" for finding in losses):
        return Diagnosis("concept", action, "The model is no longer earning what it did.")
    if losses:
        return Diagnosis("concept", action, f"The relation between inputs and label has changed.{errors}")
    if about <= {"label", "performance"} and incident.cause != "inputs":
        meaning = f"So far the model's errors are within what chance allows.{errors}"
        return Diagnosis("label" if "label" in about else "concept", "investigate", meaning)
    breadth = f"{len(abrupt)} of {len(context.features)} features moved at once. " if broad else ""
    chart_result = _labels_so_far(incident, context)
    if about & {"output", "label"} or _drives_output(incident, context):
        cause = "The model's output moved with them." if "feature" in about else "No watched feature explains it."
        return Diagnosis("prediction", "investigate", f"{breadth}{cause}{chart_result}")
    outputs = context.baseline.target.scores.values() or [context.baseline.target.prediction]
    judged = any(
        one.column in outputs and math.isfinite(z)
        for one, z in zip(context.inputs.series, context.inputs.z[-1], strict=True)
        if one.family in ("location", "share")
    )
    steady = "The model's output has not moved." if judged else "Find out what changed upstream."
    return Diagnosis("feature", "investigate", f"{breadth}{steady}{chart_result}")


def _skew(incident: Incident, context: DiagnosisContext) -> Diagnosis | None:
    """Serving that drifts away from the training table later on is drift; skew is what the pipelines do."""
    skews = [finding for finding in incident.findings if finding.about == "skew"]
    if any(finding.metric == "mismatch_rate" for finding in skews):
        return Diagnosis(
            "skew", "fix_data", "The online and offline pipelines disagree; retraining is blocked until they match."
        )
    from_the_start = incident.start <= context.baseline.start + context.calendar.size
    if skews and (from_the_start or len(skews) == len(incident.findings)):
        return Diagnosis("skew", "investigate", "The model is not being served what it was trained on.")
    return None


def _collapsed(incident: Incident) -> bool:
    return incident.errors is not None and incident.errors[0] > 1.25 * min(incident.errors[1:])


def _errors(incident: Incident, context: DiagnosisContext) -> str:
    if incident.errors is None:
        return ""
    realised, expected, _ = incident.errors
    if context.baseline.target.task == "regression":
        expected_text, realised_text = pair(expected, realised)
        return f" The mean error is {realised_text}, where these inputs would give {expected_text}."
    return f" The error rate is {realised:.1%}, where these inputs would give {expected:.1%}."


def _labels_so_far(incident: Incident, context: DiagnosisContext) -> str:
    target = context.baseline.target
    if not (target.label and target.has_outputs):
        return ""
    due = incident.start + context.delay
    if context.labels is None:
        return " Too few labels have come for this model to tell whether it is hurt."
    if due > context.window.start or math.isnan(mean_z(context.labels, ("", target.label, "excess_loss"), due)):
        return " Labels for these rows have not arrived."
    return " Labels so far show no harm beyond what the inputs explain."


def _drives_output(incident: Incident, context: DiagnosisContext) -> bool:
    """The output may already be off, under an older incident, when a feature that it depends on moves."""
    outputs = [
        c.name for c in context.baseline.reference.schema.columns if c.role in ("score", "prediction") and c.numeric
    ]
    if not any(
        abs(mean_effect(context.inputs, ("", name, "rank_mean"), incident.start)) >= context.min_effect
        for name in outputs
    ):
        return False
    moved = (
        f for f in incident.findings if f.about == "feature" and not f.key[0] and f.family in ("location", "share")
    )
    return any(f.peak * context.influence.get(f.column, 0) >= context.min_effect for f in moved)


def _rank(incident: Incident, kind: Kind, context: DiagnosisContext) -> list[Finding]:
    first = _TOLD_FIRST.get(kind, ("table", "feature"))
    # Where outputs moved, the blame goes by influence; otherwise the size of the change counts most.
    base = 0.02 if kind == "prediction" else 0.5

    def blame(finding: Finding) -> tuple[bool, int, int, bool, float]:
        place = first.index(finding.about) if finding.about in first else len(first)
        size = max(finding.effect, finding.peak / 2) * (base + context.influence.get(finding.column, 0))
        # A shift also stretches tails and spills out of range; it is told as the shift.
        secondary = (
            finding.family in ("spread", "shape", "range", "quality", "detector", "slice")
            or finding.metric == "residual"
        )
        vague = bool(finding.key[0]) and not finding.segment
        return not finding.fault, place, _CLEAREST.index(finding.fault), vague, -size * (0.3 if secondary else 1)

    return sorted(incident.findings, key=blame)


def _story(incident: Incident, ranked: list[Finding], context: DiagnosisContext) -> str:
    by_subject: dict[tuple[str, ...], Finding] = {}
    for finding in (incident.faults and [f for f in ranked if f.fault]) or ranked:
        by_subject.setdefault(finding.subject, finding)
    lead, *others = by_subject.values()
    clause, _, aside = lead.sentence.partition("; ")
    start = context.calendar.name(incident.start)
    gradual = not lead.fault and incident.opened - incident.start > 2 * context.calendar.size
    story = f"{clause} {'since about' if gradual else 'on'} {start}" + (f"; {aside}." if aside else ".")
    story += "".join(f" Also, {finding.sentence.rstrip(',')}." for finding in others[: _TOLD - 1])
    told = {finding.column for finding in (lead, *others[: _TOLD - 1])}
    if rest := list(dict.fromkeys(f.column for f in others if f.about == "feature" and f.column not in told)):
        story += f" {', '.join(rest[:5])}{f' and {len(rest) - 5} more' if len(rest) > 5 else ''} moved too."
    return story[0].upper() + story[1:] if story.startswith(("the ", "no ")) else story
