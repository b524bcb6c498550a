import pytest

from driftloop.core.data.settings import Threshold
from tests.core.alarms.support import charts, level, point, window


def test_a_threshold_holds_exactly_and_replaces_the_charts():
    chart_set = charts([level("a"), level("b")], thresholds=(Threshold("rank_mean", upper=5),))
    result = chart_set.evaluate(point(28, 5.0, 5.001))
    assert [(signal.position, signal.rule, signal.upper) for signal in result.signals] == [(1, "threshold", 5)]


def test_a_threshold_on_one_column_wins_over_one_on_all():
    thresholds = Threshold("rank_mean", "a", lower=-9), Threshold("rank_mean", lower=-1)
    assert charts([level("a"), level("b")], thresholds=thresholds).evaluate(point(28, -2, -2)).alarms.tolist() == [
        0,
        -1,
    ]


@pytest.mark.parametrize(("value", "direction"), [(1.3, 0), (1.5, 1), (-1.5, -1)])
def test_a_series_own_limit_allows_for_sampling_noise(value, direction):
    assert charts([level(limit=1.0)]).evaluate(point(28, value)).alarms.tolist() == [direction]


def test_a_muted_window_breaks_no_threshold():
    chart_set = charts([level()], thresholds=(Threshold("rank_mean", upper=1),), mutes=((window(28), "a sale"),))
    assert chart_set.evaluate(point(28, 9)).signals == []
