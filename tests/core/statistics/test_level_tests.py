"""The tests of many levels, on counts."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from driftloop.core.statistics.level_tests import LevelRows, level_z, shift_z


def draw(rng, reference_shares, window_shares, reference_rows, window_rows, most_levels=1000):
    """The levels that would have a bin, and the fewest reference rows that ensure one."""
    reference, window = rng.multinomial(reference_rows, reference_shares), rng.multinomial(window_rows, window_shares)
    least = np.sort(reference)[::-1][most_levels:].max(initial=0) + 1
    kept = reference >= least
    return LevelRows(window[kept], reference[kept], window_rows, reference_rows), least


@pytest.mark.parametrize(("reference_rows", "window_rows"), [(1000, 500), (300, 6000), (20_000, 200), (10**6, 10**6)])
@pytest.mark.parametrize(("levels", "exponent"), [(120, 0), (300, 1), (3000, 0), (5000, 1.2)])
def test_with_no_change_the_shift_is_near_standard_normal(levels, exponent, reference_rows, window_rows):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, levels + 1) ** exponent
    shares /= shares.sum()
    samples = [draw(rng, shares, shares, reference_rows, window_rows) for _ in range(80)]
    z = np.array([shift_z(rows, least) for rows, least in samples])
    assert abs(z.mean()) < 0.5
    assert 0.6 < z.std() < 1.3
    assert z.max() < 4


@pytest.mark.parametrize("window_rows", [100_000, 1_000_000])
def test_in_large_samples_the_shift_is_cohens_w(window_rows):
    moved = np.tile([0.7, 1.3], 60) / 120
    rows, least = draw(np.random.default_rng(0), np.full(120, 1 / 120), moved, 10**8, window_rows)
    assert shift_z(rows, least) / np.sqrt(rows.size) == approx(0.3, abs=0.02)


@pytest.mark.parametrize(("window", "reference"), [(0, 40), (12, 10), (90, 400)])
def test_a_levels_z_is_close_to_the_exact_binomial_test(window, reference):
    rows = LevelRows(np.array([window]), np.array([reference]), 1000, 9000)
    total = window + reference
    exact = min(stats.binom.cdf(window, total, 0.1), stats.binom.sf(window - 1, total, 0.1))
    assert abs(level_z(rows)[0]) == approx(stats.norm.isf(exact), abs=0.15)
