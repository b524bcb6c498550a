import numpy as np
import pytest
from pytest import approx
from scipy import stats

from driftloop.core.alarms.limits import Limits


@pytest.mark.parametrize("mean", [0.05, 0.5, 3, 40])
def test_limits_for_small_counts_keep_their_tail_probability(mean):
    limits = Limits(np.array([mean]), np.array([mean**0.5]), np.array([mean**-0.5]), np.ones(1))
    assert limits.standardise(limits.bound(4)) == approx(4, abs=1e-3)
    assert stats.poisson.sf(limits.bound(4), mean) < 4 * stats.norm.sf(4)


def test_bounds_are_the_wider_of_the_sigmas_and_the_minimum_effect():
    limits = Limits(center=np.zeros(2), sigma=np.array([1.0, 0.01]), skew=np.zeros(2), unit=np.full(2, 5.0))
    lower, upper = limits.bounds(width=3, min_effect=0.1)
    assert upper == approx([3, 0.5])
    assert lower == approx([-3, -0.5])
