import numpy as np
from pytest import approx

from driftloop.core.alarms.exclusions import Exclusion
from driftloop.core.alarms.recent import RecentCharts
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Window
from tests.core.alarms.support import CALENDAR, charts, level, noise, point
from tests.support import day

BOTH = np.ones(2, bool)


class Charts:
    """The columns a and b, against the reference and the recent past."""

    def __init__(self):
        self.reference = charts([level("a"), level("b")])
        self.recent = RecentCharts(self.reference, AlarmSettings(), CALENDAR)
        self.today = 28

    def chart(self, rows, held=~BOTH, faults=()):
        """The alarms of each window against the recent past."""
        alarms = []
        for values in rows:
            self.against_reference = self.reference.evaluate(point(self.today, *values))
            alarms.append(self.recent.evaluate(self.against_reference, faults).alarms.tolist())
            self.recent.learn(held)
            self.today += 1
        return alarms


def test_the_centre_follows_a_trend_that_the_reference_calls_an_alarm():
    both = Charts()
    alarms = both.chart(noise(200, 2, seed=1) + np.outer(np.arange(200), [0.01, 0]))
    assert not np.any(alarms[100:])
    assert both.recent.normal.shift == approx([2, 0], abs=0.25)
    assert both.against_reference.alarms.tolist() == [1, 0]
    assert both.recent.departed(both.against_reference) == [0]


def test_limits_widen_to_the_steps_that_a_series_takes():
    both = Charts()
    both.chart(noise(120, 2, seed=1) * [4, 1])
    assert both.recent.normal.scale == approx([4, 1], rel=0.3)


def test_a_held_change_is_not_learnt_until_it_is_adopted():
    both = Charts()
    assert both.chart([(1, 0)] * 20, held=BOTH) == [[1, 0]] * 20
    both.recent.adopt(BOTH, day(28), [])
    assert both.chart([(1, 0), (0, 0)]) == [[0, 0], [-1, 0]]


def test_a_broken_column_raises_nothing_and_is_never_learnt():
    both = Charts()
    broken = [Exclusion(Window(day(28), day(60)), frozenset({"a"}))]
    assert both.chart([(5, 0)] * 31 + [(5, 1)], faults=broken) == [[0, 0]] * 31 + [[0, 1]]
    assert both.recent.normal.shift[0] == 0


def test_a_chart_forgets_an_episode_that_has_passed():
    both = Charts()
    both.chart([(0.3, 0.3)] * 12, held=BOTH)
    both.recent.pass_over(np.array([True, False]))
    assert both.chart([(0.2, 0.2)]) == [[0, 1]]
