"""The paired comparison of two models."""

import numpy as np
from pytest import approx
from scipy.stats import ttest_rel

from driftloop.core.tasks.losses import gain


def test_gain_is_a_paired_t_test_on_the_rows_that_both_models_have():
    first, second = np.random.default_rng(0).exponential([[1.0], [0.8]], (2, 200))
    first[0] = second[1] = np.nan
    comparison = gain(first, second)
    assert comparison.rows == 198
    assert comparison.z == approx(ttest_rel(first[2:], second[2:]).statistic)
    assert comparison.relative == approx(1 - second[2:].mean() / first[2:].mean())


def test_equal_models_and_a_single_row_show_no_gain():
    assert gain(np.zeros(5), np.zeros(5)).z == gain(np.ones(1), np.zeros(1)).z == 0
