"""The decision after a window, from its incidents and earlier retrains."""

import pytest

from driftloop.core.data.settings import Threshold
from driftloop.core.data.windows import DAY
from driftloop.core.incidents.model import Finding, Incident
from driftloop.core.retraining.feedback import Retrain
from driftloop.core.retraining.policy import Policy
from driftloop.core.retraining.probe import Regret
from tests.core.retraining.support import days
from tests.support import day


def incident(action="retrain", **fields):
    finding = Finding(
        key=("", "label", "excess_loss"),
        about="performance",
        family="loss",
        partner="",
        direction=1,
        since=day(30),
        effect=1.0,
        sigma=0.1,
    )
    return Incident(1, day(30), day(30), day(30), findings=[finding], action=action, **fields)


def decide(incidents=(), history=(), status="alert", regret=None, **settings):
    """The decision on day 40. `history` has a day and an outcome for each retrain."""
    retrains = tuple(Retrain(day(number), outcome) for number, outcome in history)
    policy = Policy(DAY, baseline_start=day(28), history=retrains, **settings)
    return policy.decide(days(40, 41), status, "no rows", list(incidents), regret or Regret())


def test_the_most_urgent_action_wins():
    assert decide().action == "none"
    assert decide([incident("investigate"), incident()]).action == "retrain"
    assert decide([incident(), incident("fix_data")]).action == "fix_data"


def test_probes_or_a_schedule_ask_for_a_retrain_with_no_incident():
    assert decide(regret=Regret(total=0.3, gain=0.25, z=3)).reason.endswith("cut the latest loss by 25%.")
    assert decide(every=13 * DAY).action == "retrain"
    assert decide(every=14 * DAY).action == "none"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"status": "not_evaluated"}, "could not be judged: no rows"),
        ({"history": [(20, "awaiting_approval")]}, "in flight"),
        ({"history": [(29, "promoted")]}, "last replaced"),
        ({"history": [(35, "rolled_back")]}, "cooldown"),
        ({"history": [(25, "promoted")], "cooldown": 16 * DAY}, "cooldown"),
        ({"history": [(25, "promoted")], "max_per_month": 1}, "the cap of 1"),
        ({"history": [(31, "rejected"), (32, "declined")]}, "The last challenger was declined"),
        ({"min_labels": 501}, "Only 500 labels"),
    ],
)
def test_a_retrain_waits(options, reason):
    decision = decide([incident(labels=500)], **options)
    assert decision.action == "wait"
    assert reason in decision.reason


@pytest.mark.parametrize("history", [[(39, "failed")], [(34, "rejected")], [(41, "requested")]])
def test_a_failed_an_old_or_a_later_retrain_holds_nothing_back(history):
    assert decide([incident()], history).action == "retrain"


def test_a_change_in_the_world_is_retrained_on_only_once_a_person_has_been_told():
    def action(escalated, can_retrain):
        return decide([incident("escalate", kind="reality", escalated=escalated)], can_retrain=can_retrain).action

    assert action(escalated=True, can_retrain=True) == "retrain"
    assert action(escalated=False, can_retrain=True) == action(escalated=True, can_retrain=False) == "escalate"


def test_with_rules_only_a_rule_starts_a_retrain():
    assert decide([incident("investigate")], when=(Threshold("excess_loss"),)).action == "retrain"
    assert decide([incident()], when=(Threshold("psi"),)).action == "investigate"
