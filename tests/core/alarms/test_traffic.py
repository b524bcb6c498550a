import math

import numpy as np
import pytest
from pytest import approx

from driftloop.core.alarms.traffic import Traffic, longest_normal_gap
from driftloop.core.data.windows import DAY


@pytest.mark.parametrize(
    ("expected_rows", "normal_gap", "first_stale"),
    [(400, 0, 1), (3, 0, 4), (math.nan, 0, 3), (400, 5, 6), (0.4, 0, None)],
    ids=["busy", "thin", "unknown", "gaps are normal", "idle"],
)
def test_logs_are_stale_once_enough_rows_are_missed(expected_rows, normal_gap, first_stale):
    traffic = Traffic()
    stale_after = []
    for empty_windows in range(1, 50):
        traffic.count_window(0, expected_rows)
        if traffic.is_stale(expected_rows, normal_gap):
            stale_after.append(empty_windows)
    assert min(stale_after, default=None) == first_stale


def test_one_row_ends_a_gap():
    traffic = Traffic(empty_windows=5, missed_rows=2000)
    traffic.count_window(1, expected_rows=400)
    assert not traffic.is_stale(expected_rows=400, normal_gap=0)


@pytest.mark.parametrize(("rows", "level"), [(150, 1.5), (10, 0.5), (0, 1)], ids=["growth", "collapse", "outage"])
def test_the_level_follows_traffic_down_to_half(rows, level):
    traffic = Traffic()
    for _ in range(100):
        traffic.update_level(rows, expected_rows=100 * traffic.level, window_size=DAY)
    assert traffic.level == approx(level, rel=0.01)


def test_empty_weekends_are_normal_and_one_outage_is_not():
    assert longest_normal_gap(np.tile([9, 9, 9, 9, 9, 0, 0], 4)) == 2
    assert longest_normal_gap(np.repeat([9, 0, 9], [10, 8, 10])) == 0
