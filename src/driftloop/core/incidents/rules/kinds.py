"""The rules that give an incident its kind and its action. Each returns a diagnosis, or None if it does not apply."""

from collections.abc import Callable
from typing import NamedTuple

from driftloop.core.data.settings import Action, Kind
from driftloop.core.data.windows import Window
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Incident
from driftloop.core.incidents.rules.evidence import IncidentEvidence


class Diagnosis(NamedTuple):
    """A rule's answer."""

    kind: Kind
    action: Action
    meaning: str  # the sentences that end the incident's summary


def data_fault(evidence: IncidentEvidence) -> Diagnosis | None:
    """A feed is broken, or a measure of its quality is past a limit that the user set."""
    broken_limits = [finding for finding in evidence.findings if finding.trigger == "limit"]
    if not (evidence.incident.faults or any(finding.family in ("quality", "volume") for finding in broken_limits)):
        return None
    if not evidence.incident.out_of_control:
        lasted = evidence.context.calendar.period(evidence.incident.rows)
        return Diagnosis("data_fault", "fix_data", f"It showed {lasted}, and has ended.")
    return Diagnosis("data_fault", "fix_data", "Fix the feed; retraining is blocked while this lasts.")


def bad_release(evidence: IncidentEvidence) -> Diagnosis | None:
    """One version of the model is worse than the others."""
    if "release" not in evidence.topics:
        return None
    if not evidence.incident.out_of_control:
        return Diagnosis("release", "escalate", "That version no longer does harm.")
    return Diagnosis("release", "escalate", "Roll it back; nothing is retrained while it serves.")


def feedback_loop(evidence: IncidentEvidence) -> Diagnosis | None:
    """Retraining has stopped working, or is feeding on itself."""
    if "feedback" not in evidence.topics:
        return None
    meaning = "Retraining again will not help: add features, try another model, or retire this one."
    return Diagnosis("feedback", "escalate", meaning)


def offline_skew(evidence: IncidentEvidence) -> Diagnosis | None:
    """The same rows have different values online and offline."""
    if not any(finding.metric == "mismatch_rate" for finding in evidence.findings_about("skew")):
        return None
    meaning = "The online and offline pipelines disagree; retraining is blocked until they match."
    return Diagnosis("skew", "fix_data", meaning)


def training_skew(evidence: IncidentEvidence) -> Diagnosis | None:
    """Serving differs from the training table. If it came to differ later, with other alarms, that is drift."""
    context = evidence.context
    from_the_start = evidence.incident.start <= context.baseline.first_start + context.calendar.size
    if evidence.topics == {"skew"} or ("skew" in evidence.topics and from_the_start):
        return Diagnosis("skew", "investigate", "The model is not being served what it was trained on.")
    return None


def reality_shift(evidence: IncidentEvidence) -> Diagnosis | None:
    """Many features moved at once, and the model is lastingly worse."""
    if "harm" not in evidence.topics or not evidence.is_broad_change:
        return None
    meaning = _join(_breadth(evidence), "Have someone look before retraining.")
    return Diagnosis("reality", "escalate" if evidence.incident.is_harm else "investigate", meaning)


def lasting_harm(evidence: IncidentEvidence) -> Diagnosis | None:
    """The model is lastingly worse: because the mix of labels moved if that explains it, or else by concept drift."""
    harms = evidence.findings_about("harm")
    if not harms:
        return None
    kind: Kind = "label" if evidence.incident.cause == "label" or evidence.has_new_class else "concept"
    if not evidence.incident.is_harm:
        return Diagnosis(kind, "investigate", "The model has since recovered.")
    if kind == "label":
        return Diagnosis(kind, "retrain", "The labels have moved, and the model is lastingly worse.")
    if all(harm.metric == "business" for harm in harms):
        return Diagnosis(kind, "retrain", "The model is no longer earning what it did.")
    return Diagnosis(kind, "retrain", "The model is lastingly worse.")


def bias(evidence: IncidentEvidence) -> Diagnosis | None:
    """A gap between declared groups has widened, and not merely as part of a loss across all of them."""
    if "bias" not in evidence.topics:
        return None
    groups = evidence.context.schema.segments_of(evidence.context.baseline.reference.settings.groups)
    confined_to_group = any(finding.segment in groups for finding in evidence.findings if finding.about != "bias")
    has_loss = any(finding.family != "label" for finding in evidence.findings_about("performance", "business"))
    if has_loss and not confined_to_group:
        return None
    return Diagnosis("bias", "investigate", "The model treats this group differently from the rest.")


def label_change(evidence: IncidentEvidence) -> Diagnosis | None:
    """The labels have moved, the inputs do not explain it, and no lasting harm is shown.

    Unless their mix explains it, it may be concept drift. One that passes within a few windows was a storm, and is not.
    """
    cause = evidence.incident.cause
    about_labels = evidence.topics & {"label", "performance", "business"}
    inputs_lead = bool(evidence.topics & {"feature", "output"})
    if not about_labels or (not evidence.has_new_class and (cause == "inputs" or (inputs_lead and cause != "label"))):
        return None
    is_concept = cause != "label" and not evidence.has_new_class and not evidence.has_soon_passed
    return Diagnosis("concept" if is_concept else "label", "investigate", _join(_cost(evidence)))


def prediction_drift(evidence: IncidentEvidence) -> Diagnosis | None:
    """The model's output has moved, or the labels have moved with the inputs."""
    if "output" in evidence.topics or evidence.features_drive_output:
        features_moved = "feature" in evidence.topics
        cause = "The model's output moved too." if features_moved else "No alarm on a feature explains it."
        return Diagnosis("prediction", "investigate", _join(_breadth(evidence), cause, _cost(evidence)))
    if evidence.topics <= {"label", "performance"}:
        return Diagnosis("prediction", "investigate", _join("The inputs explain it.", _cost(evidence)))
    return None


def feature_drift(evidence: IncidentEvidence) -> Diagnosis:
    """The inputs have moved, and nothing else is known to have."""
    is_step = any(finding.is_step for finding in evidence.findings)
    output_stayed = is_step and evidence.output_effect < evidence.context.min_effect
    output = "On average, the model's output stayed as it was." if output_stayed else None
    return Diagnosis("feature", "investigate", _join(_breadth(evidence), output, _cost(evidence)))


# A rule may assume that none above it applies.
INCIDENT_RULES: tuple[Callable[[IncidentEvidence], Diagnosis | None], ...] = (
    data_fault,
    bad_release,
    feedback_loop,
    offline_skew,
    reality_shift,
    lasting_harm,
    training_skew,
    bias,
    label_change,
    prediction_drift,
)


def classify_incident(incident: Incident, context: DiagnosisContext) -> Diagnosis:
    """The diagnosis of the first rule that applies, or else feature drift."""
    evidence = IncidentEvidence(incident, context)
    for rule in INCIDENT_RULES:
        if diagnosis := rule(evidence):
            return diagnosis
    return feature_drift(evidence)


def _join(*sentences: str | None) -> str:
    return " ".join(sentence for sentence in sentences if sentence)


def _breadth(evidence: IncidentEvidence) -> str | None:
    if not evidence.is_broad_change:
        return None
    moved, features = len(evidence.suddenly_moved_features), len(evidence.context.baseline.features)
    return f"{moved} of {features} features moved at once."


def _cost(evidence: IncidentEvidence) -> str | None:
    """What the labels of the incident's rows show, where there is a model and labels."""
    context, target = evidence.context, evidence.context.baseline.target
    if not (target.label and target.has_outputs):
        return None
    rows = evidence.incident.rows
    latest_rows = Window(max(rows.start, rows.end - thresholds.COST_WINDOWS * context.calendar.size), rows.end)
    if cost := context.describe_cost(latest_rows):
        return cost
    return f"As of {context.calendar.name(context.window.start)}, no labels showed what it costs."
