"""Which rows a probe is given, and how many each stands for."""

import numpy as np
import pytest

from driftloop.core.retraining.period_sample import PROBE_ROWS, draw_rows
from tests.core.retraining.support import period_sample_of
from tests.support import day, logs


def test_every_row_of_a_rare_class_is_kept_and_the_weights_restore_the_totals():
    quiet, busy = logs(1, 5_000), logs(1, 20_000, seed=1)
    for frame in (quiet, busy):
        frame["label"] = (np.arange(len(frame)) % 250 == 0).astype(int)
    drawn = draw_rows([period_sample_of(quiet), period_sample_of(busy)])
    is_positive = drawn.table["label"].to_numpy() == 1
    assert (is_positive.sum(), (~is_positive).sum()) == (100, PROBE_ROWS // 2)
    assert drawn.weights[is_positive].sum() == 100
    assert drawn.weights.sum() == pytest.approx(25_000)


def test_labels_that_came_later_are_left_out():
    frame = logs(4, 10, delay=2)
    drawn = draw_rows([period_sample_of(frame, as_of=3.95)])
    assert sorted(drawn.table["a"].to_pylist()) == sorted(frame.loc[frame["ts"] < day(2), "a"])
    assert draw_rows([period_sample_of(frame, as_of=1)]) is None
