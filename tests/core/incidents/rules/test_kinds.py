"""One test for each incident rule: where it applies, and the nearest case where it does not."""

import pytest

from driftloop.core.incidents.model import Errors
from driftloop.core.incidents.rules import kinds
from driftloop.core.incidents.rules.evidence import IncidentEvidence
from tests.core.incidents.support import TODAY, finding, incident, label_mix, loss

COLLAPSED = Errors(realised=0.4, expected=0.2, reference=0.2)


@pytest.fixture
def apply(context):
    """Gives a rule's kind and action for an incident with those findings, or None."""

    def apply_rule(rule, *findings, **fields):
        diagnosis = rule(IncidentEvidence(incident(*findings, **fields), context))
        return None if diagnosis is None else (diagnosis.kind, diagnosis.action)

    return apply_rule


def moved(*columns):
    return [finding(column, peak=1.0) for column in columns]


def test_data_fault(apply):
    assert apply(kinds.data_fault, finding(fault="nulls"), loss()) == ("data_fault", "fix_data")
    assert apply(kinds.data_fault, finding()) is None


def test_feedback_loop(apply):
    assert apply(kinds.feedback_loop, finding("label", "retrains", "feedback")) == ("feedback", "escalate")
    assert apply(kinds.feedback_loop, loss()) is None


def test_offline_skew(apply):
    assert apply(kinds.offline_skew, finding("a", "mismatch_rate", "skew")) == ("skew", "fix_data")
    assert apply(kinds.offline_skew, finding("a", "training_linf", "skew")) is None


def test_training_skew(apply):
    skew = finding("a", "training_linf", "skew")
    assert apply(kinds.training_skew, skew, finding()) == ("skew", "investigate")
    assert apply(kinds.training_skew, skew, began=TODAY + 5) == ("skew", "investigate")
    assert apply(kinds.training_skew, skew, finding(), began=TODAY + 5) is None


def test_bias(apply):
    gap = finding("prediction", "demographic_parity", "bias", in_segment="region=north")
    assert apply(kinds.bias, gap) == ("bias", "investigate")
    assert apply(kinds.bias, gap, loss(segment="region=north")) == ("bias", "investigate")
    assert apply(kinds.bias, gap, loss()) is None


def test_label_shift(apply):
    assert apply(kinds.label_shift, label_mix(), cause="label") == ("label", "investigate")
    assert apply(kinds.label_shift, label_mix(windows=2), cause="label", degraded=True) == ("label", "retrain")
    assert apply(kinds.label_shift, finding("label", "arrived_unseen_rate", "label")) == ("label", "investigate")
    assert apply(kinds.label_shift, label_mix(), cause="concept") is None


def test_reality_shift(apply):
    many = moved("a", "b", "heat")
    assert apply(kinds.reality_shift, *many, loss(), errors=COLLAPSED) == ("reality", "escalate")
    assert apply(kinds.reality_shift, *many, loss(active=False), errors=COLLAPSED) == ("reality", "investigate")
    assert apply(kinds.reality_shift, *many, loss(), errors=COLLAPSED._replace(realised=0.22)) is None
    assert apply(kinds.reality_shift, *many, loss(), errors=COLLAPSED, began=TODAY - 5) is None
    assert apply(kinds.reality_shift, *moved("a", "b"), loss(), errors=COLLAPSED) is None


def test_concept_drift(apply):
    assert apply(kinds.concept_drift, loss(effect=1.0)) == ("concept", "retrain")
    assert apply(kinds.concept_drift, loss(effect=0.5)) == ("concept", "wait")
    assert apply(kinds.concept_drift, loss(effect=0.5, windows=2)) == ("concept", "retrain")
    assert apply(kinds.concept_drift, loss(effect=1.0, active=False)) == ("concept", "investigate")
    assert apply(kinds.concept_drift, label_mix()) is None


def test_harmless_label_change(apply):
    residual = finding("label", "residual:1", "performance", family="label")
    assert apply(kinds.harmless_label_change, label_mix()) == ("label", "investigate")
    assert apply(kinds.harmless_label_change, residual) == ("concept", "investigate")
    assert apply(kinds.harmless_label_change, label_mix(), cause="inputs") is None
    assert apply(kinds.harmless_label_change, label_mix(), finding()) is None


def test_prediction_drift(apply, context):
    assert apply(kinds.prediction_drift, finding("score", about="output")) == ("prediction", "investigate")
    score = context.inputs.index["", "score", "rank_mean"]
    context.inputs.effect[-1, score] = 0
    assert apply(kinds.prediction_drift, *moved("a")) is None
    context.inputs.effect[-1, score] = 0.5
    assert apply(kinds.prediction_drift, *moved("a")) == ("prediction", "investigate")
    assert apply(kinds.prediction_drift, *moved("heat")) is None  # the model does not use it


def test_feature_drift_is_what_no_rule_claims(context):
    assert kinds.classify_incident(incident(*moved("heat", "plan", "region")), context) == (
        "feature",
        "investigate",
        "3 of 5 features moved at once. The model's output has not moved.",
    )


def test_a_fault_outranks_a_loss_and_a_loss_outranks_drift(context):
    findings = [finding("b", fault="nulls"), loss(), finding("score", about="output"), finding("heat")]
    diagnoses = [kinds.classify_incident(incident(*findings[first:]), context) for first in range(4)]
    assert [diagnosis.kind for diagnosis in diagnoses] == ["data_fault", "concept", "prediction", "feature"]


def test_harm_is_told_with_the_errors_or_as_lost_earnings(context):
    meaning = kinds.classify_incident(incident(loss(), errors=COLLAPSED), context).meaning
    assert meaning.endswith("The error rate is 40.0%, where these inputs would give 20.0%.")
    revenue = finding("revenue", "mean", "business", family="loss")
    assert "no longer earning" in kinds.classify_incident(incident(revenue), context).meaning
