"""The weights that a trainer is offered."""

import numpy as np
from pytest import approx

from driftloop.core.retraining.weights import training_weights
from tests.core.retraining.support import sample_of
from tests.support import logs


def test_the_newest_row_weighs_four_times_the_oldest():
    weights = training_weights(sample_of(logs(1, 100)), np.arange(100))
    assert (weights.mean(), weights[-1] / weights[0]) == approx((1, 4))


def test_a_region_where_the_model_is_weak_weighs_more():
    frame = logs(4, 500)
    weak = frame["a"] > 1
    frame.loc[weak, "label"] ^= 1
    weights = training_weights(sample_of(frame), np.arange(len(frame)))
    assert weights.mean() == approx(1)
    assert weights[weak].mean() > 1.3 * weights[~weak].mean()
