"""One test for each incident rule: where it applies, and the nearest case where it does not."""

import pytest

from driftloop.core.incidents.rules import kinds
from driftloop.core.incidents.rules.evidence import IncidentEvidence
from tests.core.incidents.support import TODAY, condition, finding, harm, incident, label_mix, loss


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
    assert apply(kinds.data_fault, condition()) == ("data_fault", "fix_data")
    too_many_nulls = finding("a", "missing_rate", family="quality", trigger="limit")
    assert apply(kinds.data_fault, too_many_nulls) == ("data_fault", "fix_data")
    assert apply(kinds.data_fault, finding("a", "missing_rate", family="quality")) is None
    assert apply(kinds.data_fault, finding()) is None


def test_bad_release(apply):
    assert apply(kinds.bad_release, condition("release", "version"), loss()) == ("release", "escalate")
    assert apply(kinds.bad_release, harm()) is None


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


def test_reality_shift(apply):
    many = moved("a", "b", "heat")
    assert apply(kinds.reality_shift, *many, harm()) == ("reality", "escalate")
    assert apply(kinds.reality_shift, *many, loss()) is None
    assert apply(kinds.reality_shift, *many, harm(), began=TODAY - 5) is None
    assert apply(kinds.reality_shift, *moved("a", "b"), harm()) is None


def test_lasting_harm(apply):
    assert apply(kinds.lasting_harm, harm()) == ("concept", "retrain")
    assert apply(kinds.lasting_harm, harm(), label_mix(), cause="label") == ("label", "retrain")
    assert apply(kinds.lasting_harm, loss(effect=5.0)) is None
    mended = harm()
    mended.recovery_windows = 1
    assert apply(kinds.lasting_harm, mended) == ("concept", "investigate")


def test_a_change_in_the_labels_is_not_concept_drift_if_it_soon_passed(apply):
    assert apply(kinds.label_change, loss(windows=4, recovery_windows=1), cause="concept") == ("label", "investigate")
    assert apply(kinds.label_change, loss(windows=5, recovery_windows=1), cause="concept")[0] == "concept"
    assert apply(kinds.label_change, loss(), cause="concept") == ("concept", "investigate")
    assert apply(kinds.label_change, loss(windows=9), label_mix(), cause="label") == ("label", "investigate")
    assert apply(kinds.label_change, finding("label", "arrived_unseen_rate", "label")) == ("label", "investigate")
    assert apply(kinds.label_change, label_mix(), cause="inputs") is None
    assert apply(kinds.label_change, label_mix(), finding()) is None


def test_prediction_drift(apply, context):
    assert apply(kinds.prediction_drift, finding("score", about="output")) == ("prediction", "investigate")
    score = context.inputs.index["", "score", "rank_mean"]
    context.inputs.effect[-1, score] = 0
    assert apply(kinds.prediction_drift, *moved("a")) is None
    context.inputs.effect[-1, score] = 0.5
    assert apply(kinds.prediction_drift, *moved("a")) == ("prediction", "investigate")
    assert apply(kinds.prediction_drift, *moved("heat")) is None  # the model does not use it


def test_feature_drift_is_what_no_rule_claims(context):
    context.inputs.effect[-1] = 0
    assert kinds.classify_incident(incident(*moved("heat", "plan", "region")), context) == (
        "feature",
        "investigate",
        "3 of 5 features moved at once. On average, the model's output stayed as it was.",
    )


def test_a_fault_outranks_a_release_which_outranks_harm_which_outranks_drift(context):
    findings = [condition(), condition("release"), harm(), finding("score", about="output"), finding("heat")]
    diagnoses = [kinds.classify_incident(incident(*findings[first:]), context) for first in range(5)]
    assert [diagnosis.kind for diagnosis in diagnoses] == ["data_fault", "release", "concept", "prediction", "feature"]


def test_harm_to_the_business_metric_is_told_as_lost_earnings(context):
    assert "no longer earning" in kinds.classify_incident(incident(harm("business")), context).meaning
