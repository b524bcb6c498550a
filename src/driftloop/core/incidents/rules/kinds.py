"""The rules that give an incident its kind and its action. Each returns a diagnosis, or None if it does not apply."""

from collections.abc import Callable
from typing import NamedTuple

from driftloop.core.data.formatting import format_pair
from driftloop.core.data.settings import Action, Kind
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Incident
from driftloop.core.incidents.rules.evidence import IncidentEvidence
from driftloop.core.tasks.factory import task_for


class Diagnosis(NamedTuple):
    """A rule's answer."""

    kind: Kind
    action: Action
    meaning: str  # the sentences that end the incident's summary


def data_fault(evidence: IncidentEvidence) -> Diagnosis | None:
    """A feed is broken. Whatever else has moved may be its effect."""
    if not evidence.incident.faults:
        return None
    return Diagnosis("data_fault", "fix_data", "Fix the feed; retraining is blocked while this lasts.")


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
    from_the_start = evidence.incident.start <= context.baseline.start + context.calendar.size
    if evidence.topics == {"skew"} or ("skew" in evidence.topics and from_the_start):
        return Diagnosis("skew", "investigate", "The model is not being served what it was trained on.")
    return None


def bias(evidence: IncidentEvidence) -> Diagnosis | None:
    """A gap between declared groups has widened, and not merely as part of a loss across all of them."""
    if "bias" not in evidence.topics:
        return None
    groups = evidence.context.schema.segments_of(evidence.context.baseline.reference.settings.groups)
    confined_to_group = any(finding.segment in groups for finding in evidence.findings if finding.about != "bias")
    if evidence.loss_alarms and not confined_to_group:
        return None
    return Diagnosis("bias", "investigate", "The model treats this group differently from the rest.")


def label_shift(evidence: IncidentEvidence) -> Diagnosis | None:
    """There is a new class, or the mix of labels best explains what the labels show."""
    has_new_class = any(finding.metric == "arrived_unseen_rate" for finding in evidence.findings)
    mix_explains_it = evidence.incident.cause == "label" and evidence.findings_about("label", "performance", "business")
    if not (has_new_class or mix_explains_it):
        return None
    return Diagnosis("label", evidence.action_for_harm, _join("The mix of labels has moved.", _errors(evidence)))


def reality_shift(evidence: IncidentEvidence) -> Diagnosis | None:
    """Many features moved at once, and the model's performance collapsed."""
    if not (evidence.losses and evidence.is_broad_change and evidence.has_collapsed):
        return None
    meaning = _join(_breadth(evidence), _errors(evidence), "Have someone look before retraining.")
    return Diagnosis("reality", "escalate" if evidence.is_harm_ongoing else "investigate", meaning)


def concept_drift(evidence: IncidentEvidence) -> Diagnosis | None:
    """The model errs more than its inputs explain, or the business metric has fallen."""
    if not evidence.losses:
        return None
    if all(finding.about == "business" for finding in evidence.losses):
        meaning = "The model is no longer earning what it did."
    else:
        meaning = _join("The relation between inputs and label has changed.", _errors(evidence))
    return Diagnosis("concept", evidence.action_for_harm, meaning)


def harmless_label_change(evidence: IncidentEvidence) -> Diagnosis | None:
    """Only the labels' charts have alarmed, and the inputs do not explain it. No rule above found any harm."""
    if not evidence.topics <= {"label", "performance"} or evidence.incident.cause == "inputs":
        return None
    meaning = _join("So far the model's errors are within what chance allows.", _errors(evidence))
    return Diagnosis("label" if "label" in evidence.topics else "concept", "investigate", meaning)


def prediction_drift(evidence: IncidentEvidence) -> Diagnosis | None:
    """The model's output has moved, or the labels have moved with the inputs."""
    if not (evidence.topics & {"output", "label"} or evidence.features_drive_output):
        return None
    features_moved = "feature" in evidence.topics
    cause = "The model's output moved with them." if features_moved else "No watched feature explains it."
    return Diagnosis("prediction", "investigate", _join(_breadth(evidence), cause, _labels_so_far(evidence)))


def feature_drift(evidence: IncidentEvidence) -> Diagnosis:
    """The inputs have moved, and nothing else is known to have."""
    advice = "The model's output has not moved." if evidence.is_output_charted else "Find out what changed upstream."
    return Diagnosis("feature", "investigate", _join(_breadth(evidence), advice, _labels_so_far(evidence)))


# A rule may assume that none above it applies.
INCIDENT_RULES: tuple[Callable[[IncidentEvidence], Diagnosis | None], ...] = (
    data_fault,
    feedback_loop,
    offline_skew,
    training_skew,
    bias,
    label_shift,
    reality_shift,
    concept_drift,
    harmless_label_change,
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


def _errors(evidence: IncidentEvidence) -> str | None:
    errors = evidence.incident.errors
    if errors is None:
        return None
    task = task_for(evidence.context.baseline.target)
    if task.error_is_share:
        expected, realised = f"{errors.expected:.1%}", f"{errors.realised:.1%}"
    else:
        expected, realised = format_pair(errors.expected, errors.realised)
    return f"The {task.error_name} is {realised}, where these inputs would give {expected}."


def _labels_so_far(evidence: IncidentEvidence) -> str | None:
    target = evidence.context.baseline.target
    if not (target.label and target.has_outputs):
        return None
    if evidence.context.labels is None:
        return "Too few labels have come for this model to tell whether it is hurt."
    if not evidence.have_labels_arrived:
        return "Labels for these rows have not arrived."
    return "Labels so far show no harm beyond what the inputs explain."
