import numpy as np
import pytest
from scipy.stats import binom

from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.quality.tolerances import Bounds, mostly, share_outside, value_bounds


@pytest.mark.parametrize("rows", [20, 200, 2000])
@pytest.mark.parametrize("share", [0.001, 0.05, 0.5])
def test_a_batch_like_the_reference_almost_never_fails(share, rows):
    assert binom.sf((1 - mostly(share, rows)) * rows, rows, share) < 1e-4


def test_a_clean_reference_allows_little_and_a_broken_one_requires_nothing():
    assert [mostly(0, 2000), mostly(0.995, 2000), mostly(0, 0)] == [0.98, 0, 0]


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        (np.linspace(-50, 50, 101), (-60, 60)),
        (np.arange(11), (0, 11)),
        (np.arange(1, 11), (0.5, 10.9)),
        (1.7e9 + np.arange(101), (1.7e9 - 10, 1.7e9 + 110)),
        ([5, 5], (4.5, 5.5)),
        ([0, 0], (0, 0)),
        ([-1e308, 1e308], None),
    ],
)
def test_bounds_pad_the_references_range(numbers, expected):
    assert value_bounds(QuantileSketch.of(np.array(numbers, float))) == expected


def test_values_on_a_bound_are_inside_it():
    assert share_outside(QuantileSketch.of(np.arange(10.0)), Bounds(1, 7)) == pytest.approx(0.3)
