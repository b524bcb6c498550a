"""Calculations that statistics share."""

import numpy as np

from driftloop.core.statistics.common import attribution, two_sample_size


def test_two_samples_count_for_less_than_the_smaller():
    assert two_sample_size([100, 100, 0, 0], [100, 300, 50, 0]).tolist() == [50, 75, 0, 0]


def test_attribution_names_each_heavy_column_once_and_heaviest_first():
    note = attribution(["age", "plan", "plan", "heat", "city"], np.array([0.6, 1.0, 0.9, 0.4, np.nan]))
    assert note == ("mostly in plan, age", ["plan", "age"])


def test_attribution_names_at_most_three_columns():
    assert attribution(["a", "b", "c", "d"], np.ones(4)).columns == ["a", "b", "c"]
