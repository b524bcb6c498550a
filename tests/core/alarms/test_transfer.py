import numpy as np
from pytest import approx

from driftloop.core.alarms.transfer import transfer_limits
from tests.core.alarms.support import charts, history, level, point


def test_old_windows_move_to_the_new_level_unless_the_feed_broke():
    series = [level("moved"), level("broken", metric="missing_rate", family="quality"), level("score")]
    old_charts = charts(series)
    old_points = [point(number, 2, 2, 2) for number in range(28, 35)]
    remeasured = history(np.full((7, 3), 2.0))
    transferred = transfer_limits(old_charts, old_points, series, remeasured, {"moved", "broken"})
    old_values = old_charts.history.values
    assert transferred.values[:, 0] == approx(old_values[:, 0] - old_values[:, 0].mean() + 2)
    assert transferred.values[:, 1] == approx(old_values[:, 1])
    assert np.isnan(transferred.values[:, 2]).all()
