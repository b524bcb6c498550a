import pytest

from driftloop.core.incidents.grouping import find_incident
from tests.core.incidents.support import TODAY, condition, finding, harm, incident, loss
from tests.support import day

EARLIER = TODAY - 10
SCORE = finding("score", about="output")
SLOW = {"trigger": "slow", "told": day(EARLIER)}

CASES = {
    "the same column": (finding("a", "rank_spread"), incident(finding("a"), began=EARLIER), True),
    "after its incident closed": (
        finding("a"),
        incident(finding("a", active=False), began=EARLIER, closed=day(TODAY - 5)),
        False,
    ),
    "after it settled in an incident that goes on": (
        finding("a"),
        incident(finding("a", active=False, settled=True, ended=day(TODAY - 1)), harm()),
        False,
    ),
    "a reversal": (finding("a", direction=-1), incident(finding("a", active=False, ended=day(TODAY))), False),
    "features that move together": (finding("b"), incident(finding("a")), True),
    "drift beside a fault": (finding("b"), incident(condition()), False),
    "a limit that a fault breaks": (finding("a", trigger="limit"), incident(condition(), began=EARLIER), True),
    "the labels of a hurt model": (loss(), incident(harm(), began=EARLIER), True),
    "the outputs of a bad release": (SCORE, incident(condition("release"), began=EARLIER), True),
    "more slow drift": (finding("b", trigger="slow"), incident(finding("a", **SLOW), began=EARLIER), True),
    "a faint part of a change that settled": (
        finding("b", trigger="slow", since=day(EARLIER + 1)),
        incident(finding("a", active=False), began=EARLIER, closed=day(TODAY - 2), resolution="settled"),
        True,
    ),
    "slow drift beside an older step": (finding("b", trigger="slow"), incident(finding("a"), began=EARLIER), False),
    "a step in a column that has drifted": (finding("a"), incident(finding("a", **SLOW), began=EARLIER), False),
}


@pytest.mark.parametrize(("new", "existing", "joins"), CASES.values(), ids=CASES)
def test_which_incident_explains_a_finding(context, new, existing, joins):
    assert (find_incident(new, [existing], context) is existing) == joins
