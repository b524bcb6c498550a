"""The containers of metric values."""

from dataclasses import replace

import numpy as np

from driftloop.core.data.series import MetricHistory, MetricValues, Note
from driftloop.core.data.windows import Window
from tests.support import day


def test_one_size_stands_for_all_and_an_infinite_value_is_undefined():
    metric_values = MetricValues.of([1, np.inf], 5)
    np.testing.assert_array_equal(metric_values.values, [1, np.nan])
    assert metric_values.sizes.tolist() == [5, 5]


def test_a_note_stays_with_its_value_when_parts_are_joined():
    note = Note("the fourth", [])
    joined = MetricValues.join([MetricValues.of([1, 2], 1), replace(MetricValues.of([3, 4], 1), notes={1: note})])
    assert (joined.values.tolist(), joined.notes) == ([1, 2, 3, 4], {3: note})


def test_an_empty_history_can_be_extended_and_then_cut_by_window_and_series():
    windows = [Window(day(number), day(number + 1)) for number in range(2)]
    measured = [(windows[0], MetricValues.of([1, 2, 3], 10)), (windows[1], MetricValues.of([4, 5, 6], 20))]
    selected = MetricHistory.of(3, []).extend(MetricHistory.of(3, measured)).select([1], [2, 0])
    assert (selected.windows, selected.values.tolist(), selected.sizes.tolist()) == ([windows[1]], [[6, 4]], [[20, 20]])
