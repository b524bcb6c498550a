from dataclasses import replace

import numpy as np
from pytest import approx

from driftloop.core.alarms import budget
from driftloop.core.data.windows import DAY, HOUR
from tests.core.alarms.support import CALENDAR, level


def test_a_family_has_one_weight_however_many_series_it_has():
    alone = budget.series_shares([level("a"), level("a", family="spread")])
    shared = budget.series_shares([level("a"), level("b"), level("a", family="spread")])
    assert shared == approx([alone[0] / 2, alone[0] / 2, alone[1]])
    assert shared.sum() == approx(1)


def test_advisory_and_unavailable_series_get_nothing():
    series = [level("a"), level("b", family="advisory"), level("c", unavailable_reason="no values")]
    assert budget.series_shares(series).tolist() == [1, 0, 0]


def test_the_default_budget_keeps_a_reserve_and_a_raised_one_does_not():
    low, default, raised = (budget.chance_per_window(per_year, CALENDAR) for per_year in (1, 4, 12))
    assert default == approx(4 * low)
    assert raised > 10 * default


def test_what_a_chart_cannot_spend_goes_to_the_others():
    ceilings = np.array([0.001, 1, 1])
    chances = budget.allocate(0.03, np.full(3, 1 / 3), ceilings)
    assert np.minimum(chances, ceilings).sum() == approx(0.03)


def test_no_size_of_window_spends_more_than_the_budget():
    for size in (HOUR, DAY, 7 * DAY):
        calendar = replace(CALENDAR, size=size)
        assert 0 < budget.chance_per_window(4, calendar) * calendar.per_year < 4
