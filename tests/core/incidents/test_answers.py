import pytest

from driftloop.core.incidents import answers
from driftloop.core.incidents.model import Answer
from tests.core.incidents.support import TODAY, condition, finding, incident
from tests.support import day


def answered(resolution, *findings):
    return answers.apply_answer(Answer("", resolution, day(TODAY)), incident(*findings))


@pytest.mark.parametrize(
    ("later", "is_raised"),
    [
        ([finding("a", effect=0.6)], False),
        ([finding("a", effect=0.6), finding("a", "rank_skew")], False),
        ([finding("a", effect=1.0)], True),
        ([finding("a", direction=-1)], True),
        ([finding("a", "rank_spread")], True),
        ([finding("b")], True),
        ([condition(column="a")], True),
    ],
    ids=["the same", "with another of its signs", "larger", "reversed", "another change", "another column", "a fault"],
)
def test_a_dismissed_change_is_raised_again_only_if_it_is_different_or_larger(later, is_raised):
    silenced = answered("dismissed", finding("a", effect=0.5))
    assert answers.without_silenced(later, silenced) == (later if is_raised else [])


@pytest.mark.parametrize(("resolution", "is_kept"), [("dismissed", True), ("accepted", False)])
def test_once_a_fault_has_gone_it_stays_silenced_only_if_it_was_dismissed(resolution, is_kept):
    silenced = answered(resolution, condition())
    assert answers.still_silenced(silenced, [condition()]) == silenced != []
    assert bool(answers.still_silenced(silenced, [])) == is_kept
