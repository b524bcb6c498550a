"""The decision after a window, from its incidents, the probes' evidence and earlier retrains."""

from datetime import UTC

import pytest

from driftloop.core.data.settings import Threshold
from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.incidents.model import Finding, Incident
from driftloop.core.retraining.evidence import GainEvidence
from driftloop.core.retraining.feedback import Retrain
from driftloop.core.retraining.policy import Policy
from tests.core.retraining.support import days, evidence_of
from tests.support import day


def incident(kind, action, about, *, since=30, showing=True, **fields):
    """An open incident whose rows run from the day `since` to day 40."""
    finding = Finding(
        key=("", "label", "excess_loss"),
        about=about,
        family="",
        partner="",
        direction=1,
        since=day(since),
        effect=1.0,
        sigma=0.1,
        rows_end=day(40),
        recovery_windows=0 if showing else 1,
    )
    return Incident(1, day(30), day(since), day(40), [finding], kind=kind, action=action, summary=kind, **fields)


def harm(**options):
    return incident("concept", "retrain", "harm", **options)


def notice(**options):
    return incident("feature", "investigate", "feature", severity="notice", **options)


def fault(**options):
    return incident("data_fault", "fix_data", "feature", **options)


def release(**options):
    return incident("release", "escalate", "release", **options)


def decide(incidents=(), history=(), status="alert", evidence=None, can_retrain=True, **settings):
    """The decision on day 40. `history` has a day and an outcome for each retrain."""
    retrains = tuple(Retrain(day(number), outcome) for number, outcome in history)
    policy = Policy(Calendar(DAY, UTC), DAY, day(28), can_retrain=can_retrain, history=retrains, **settings)
    return policy.decide(days(40, 41), status, "no rows", list(incidents), evidence or GainEvidence())


def test_the_most_urgent_action_wins():
    incidents = [notice(), harm(), release(), fault()]
    actions = [decide(incidents[:count]).action for count in range(5)]
    assert actions == ["none", "investigate", "retrain", "escalate", "fix_data"]


def test_a_gain_alone_is_enough_and_is_given_as_the_reason():
    decision = decide([notice()], evidence=evidence_of(0.25))
    assert (decision.action, decision.incident) == ("retrain", None)
    assert decision.reason.startswith("A fresh model would do better, by 25%: on 700 of the rows logged from 6 January")


def test_one_good_week_is_worth_a_challenger_but_is_not_yet_advice():
    evidence = evidence_of(-0.2, -0.2, 0.12)
    assert [decide(evidence=evidence, can_retrain=can).action for can in (True, False)] == ["retrain", "none"]


def test_a_schedule_asks_for_a_retrain_with_no_incident():
    assert [decide(every=length * DAY).action for length in (13, 14)] == ["retrain", "none"]


def test_harm_is_retrained_once_it_has_outlasted_a_storm():
    assert [decide([harm(since=since)]).action for since in (37, 36)] == ["wait", "retrain"]


def test_harm_that_fresh_models_have_failed_to_undo_is_for_a_person():
    no_gain = evidence_of(-0.05, -0.05, first_week=3)
    decision = decide([harm(since=-10)], evidence=no_gain)
    assert decision.action == "investigate"
    assert decision.reason.startswith("A fresh model would do little or no better: on 1,400 of the rows")
    assert decide([harm(since=30)], evidence=no_gain).action == "retrain"  # they were trained before this change


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"history": [(20, "awaiting_approval")]}, "in flight"),
        ({"history": [(29, "promoted")]}, "last replaced"),
        ({"history": [(35, "rolled_back")]}, "cooldown"),
        ({"history": [(25, "promoted")], "cooldown": 16 * DAY}, "cooldown"),
        ({"history": [(25, "promoted")], "max_per_month": 1}, "the cap of 1"),
        ({"history": [(31, "rejected"), (32, "declined")]}, "The last challenger was declined"),
    ],
)
def test_earlier_retrains_make_one_wait(options, reason):
    decision = decide([harm()], **options)
    assert decision.action == "wait"
    assert reason in decision.reason


@pytest.mark.parametrize(
    ("others", "options", "reason"),
    [
        ([], {"status": "not_evaluated"}, "could not be judged: no rows"),
        ([], {"min_labels": 501}, "Only 500 labels"),
        ([fault(showing=False)], {}, "a data fault has only just cleared"),
    ],
)
def test_a_retrain_waits_for_fit_rows_but_advice_does_not(others, options, reason):
    incidents = [harm(labels=500), *others]
    decision = decide(incidents, **options)
    assert decision.action == "wait"
    assert reason in decision.reason
    assert decide(incidents, can_retrain=False, **options).action == "retrain"


def test_nothing_retrains_while_a_bad_release_is_open():
    options = {"evidence": evidence_of(0.25), "every": DAY, "can_retrain": False}
    assert decide([harm(), release(escalated=True)], **options).action == "escalate"
    assert decide([harm(), release(showing=False)], **options).action == "wait"


@pytest.mark.parametrize("history", [[(39, "failed")], [(34, "rejected")], [(41, "requested")]])
def test_a_failed_an_old_or_a_later_retrain_holds_nothing_back(history):
    assert decide([harm()], history).action == "retrain"


def test_a_change_in_the_world_is_retrained_on_only_once_a_person_has_been_told():
    def action(about, escalated, evidence=None):
        return decide([incident("reality", "escalate", about, escalated=escalated)], evidence=evidence).action

    assert action("harm", escalated=False) == action("feature", escalated=True) == "escalate"
    assert action("harm", escalated=True) == action("feature", escalated=True, evidence=evidence_of(0.25)) == "retrain"


def test_with_rules_only_a_rule_starts_a_retrain():
    assert decide([notice()], when=(Threshold("excess_loss"),)).action == "retrain"
    assert decide([harm()], evidence=evidence_of(0.25), when=(Threshold("psi"),)).action == "investigate"
