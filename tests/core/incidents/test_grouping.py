import pytest

from driftloop.core.incidents.grouping import find_incident
from tests.core.incidents.support import TODAY, finding, incident
from tests.support import day

EARLIER = TODAY - 10
SCORE = finding("score", about="output")


@pytest.mark.parametrize(
    ("new", "existing", "joins"),
    [
        (finding("a", "rank_spread"), incident(finding("a"), began=EARLIER), True),
        (finding("a"), incident(finding("a", active=False), began=EARLIER, closed=day(TODAY - 5)), False),
        (finding("b"), incident(finding("a")), True),
        (finding("a", fault="impossible"), incident(finding("a", fault="units"), began=EARLIER), True),
        (finding("a", fault="nulls"), incident(finding("a", fault="units"), began=EARLIER), False),
        (finding("a", fault="units"), incident(finding("a"), began=TODAY - 1), True),
        (finding("a", fault="units"), incident(finding("a"), began=EARLIER), False),
        (SCORE, incident(finding("a", fault="nulls")), True),
        (SCORE, incident(finding("heat", fault="nulls")), False),
        (SCORE, incident(finding("a", fault="nulls", active=False), began=EARLIER), False),
    ],
    ids=[
        "the same column",
        "drift after its incident closed",
        "features that move together",
        "two signs of one fault",
        "another fault in that column",
        "a fault's first window looked like drift",
        "old drift does not hide a fault",
        "a broken input moves the output",
        "but not one that the model ignores",
        "nor once it is mended",
    ],
)
def test_which_incident_explains_a_finding(context, new, existing, joins):
    assert (find_incident(new, [existing], context) is existing) == joins
