import re

import pytest

from driftloop.core.incidents.sentences import describe
from tests.core.incidents.support import finding


@pytest.mark.parametrize(
    ("scenario", "alarm", "sentence"),
    [
        ("doubled", finding("", "count"), "the number of rows rose from about 200 to 400; rows may be duplicated"),
        ("shifted", finding("heat"), r"heat rose from about \d\d\.\d to \d\d\.\d"),
        ("shifted", finding("heat", "rank_spread"), "heat rose from about .*"),
        ("shifted", finding("heat", "median"), "median of heat rose from about .*"),
        ("shifted", finding("heat", "rank_tails"), "the shape of heat changed, in its tails,"),
        ("spread", finding("a", "rank_spread"), r"the standard deviation of a went from about \S+ to 1\.\d+"),
        ("new mix", finding("plan", "share:pro"), r"the share of pro in plan rose from 2\d% to [56]\d%"),
        ("nulls", finding("a", "missing_rate"), "a was missing in 25% of rows, against the usual 0%,"),
        ("new level", finding("plan", "unseen_rate"), r"plan had new values \(gold\) in 20% of rows"),
        ("stuck number", finding("heat", "repeat_rate", fault="stuck"), "heat was stuck at 60 in 50% of rows"),
        ("stuck level", finding("plan", "repeat_rate"), "plan was free in 100% of rows"),
        ("sentinel", finding("heat", "extreme_rate"), "heat read as far out as -9999 in 5.0% of rows; its range .*"),
        ("celsius", finding("heat", fault="units"), "heat fell from about 60 to 1[56]; it fits Fahrenheit to Celsius"),
    ],
)
def test_a_finding_is_told_with_real_values(context_of, scenario, alarm, sentence):
    assert re.fullmatch(sentence, describe(alarm, context_of(scenario)))


@pytest.mark.parametrize(("confined_to", "name"), [("region=north", "heat in region=north"), ("", "heat")])
def test_a_segment_is_named_only_if_the_change_is_confined_to_it(context_of, confined_to, name):
    alarm = finding("heat", in_segment="region=north", segment=confined_to)
    assert describe(alarm, context_of("shifted")).startswith(f"{name} rose")
