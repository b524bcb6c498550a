import pytest

from driftloop.core.data.windows import DAY
from driftloop.core.incidents import tracker
from tests.core.incidents.support import TODAY, finding, incident, loss
from tests.support import day


def test_one_change_opens_one_incident_and_seeing_it_again_adds_nothing(context_of):
    context = context_of("shifted")
    (opened,) = tracker.update_incidents([], context, DAY)
    findings = len(opened.findings)
    assert (opened.kind, opened.columns[0]) == ("feature", "heat")
    assert tracker.update_incidents([opened], context, DAY) == [opened]
    assert len(opened.findings) == findings


@pytest.mark.parametrize(
    ("fields", "fault", "closes"),
    [
        ({"began": TODAY - 4}, "", True),
        ({"began": TODAY - 4, "hysteresis_windows": 3}, "", False),
        ({"began": TODAY - 20}, "", False),
        ({"began": TODAY - 20}, "nulls", True),
    ],
    ids=["brief drift", "recurring drift", "long drift", "a long fault"],
)
def test_an_incident_waits_longer_to_close_if_its_drift_lasted_or_recurred(context, fields, fault, closes):
    recovered = incident(finding(active=False, fault=fault), last_off=day(TODAY - 2), **fields)
    tracker.update_incidents([recovered], context, DAY)
    assert recovered.is_open != closes


def test_a_promotion_closes_only_earlier_incidents_that_a_model_can_answer():
    incidents = [
        incident(loss(), kind="concept"),
        incident(loss(), kind="concept", began=TODAY + 2),
        incident(finding()),
    ]
    tracker.supersede(incidents, promoted=day(TODAY + 1))
    assert [each.is_open for each in incidents] == [False, True, True]
