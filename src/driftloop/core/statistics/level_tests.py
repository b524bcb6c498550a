"""Tests of whether two samples have the same mix of many levels. They hold however few rows each level has.

If the mix is the same, each of a level's rows falls in the window with the same chance, n / (n + m). Given the level's
total over both samples, its rows in the window are then binomial, whatever its true share is.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtri_exp, rel_entr

from driftloop.core.data.arrays import Array, Floats, Ints, chi2_effect
from driftloop.core.statistics.common import two_sample_size

# A binomial distribution is summed at this many points, as far from its mean as so many sigmas and so many rows more.
_GRID_POINTS = 48
_GRID_SIGMAS = 5
_GRID_ROWS = 6
_MIN_VARIANCE = 1.0  # a thinner level counts as this full, so that two stray rows do not look like a shift
_MAX_FREEDOM = 1e4  # stands for infinitely many, where the sum is not skewed


class LevelRows(NamedTuple):
    """Some levels' rows in a window and in the reference, and each sample's rows of all levels."""

    window: Ints
    reference: Ints
    window_total: int
    reference_total: int

    @property
    def both(self) -> Ints:
        return self.window + self.reference

    @property
    def window_chance(self) -> float:
        return self.window_total / (self.window_total + self.reference_total)

    @property
    def size(self) -> float:
        return float(two_sample_size(self.window_total, self.reference_total))


def shift_z(rows: LevelRows, least_reference_rows: int) -> float:
    """Pearson's chi-squared over the levels, as a z. In large samples, z / √`rows.size` is Cohen's w.

    The levels are those with at least `least_reference_rows` in the reference. That choice favours levels that were
    lucky there, and thin levels are far from chi-squared. So the sum's first three moments are worked out, and it is
    matched to the chi-squared distribution that has the same skew.
    """
    totals, levels_with_total = np.unique(rows.both, return_counts=True)
    moments = _misfit_moments(totals, rows.window_chance, least_reference_rows)
    mean, variance, third_moment = moments @ levels_with_total
    if not variance > 0:
        return np.nan
    z = (_misfit(rows.window, rows.both, rows.window_chance).sum() - mean) / np.sqrt(variance)
    skew = third_moment / variance**1.5
    freedom = np.clip(8 / skew**2, 1, _MAX_FREEDOM) if skew > 0 else _MAX_FREEDOM
    return float(chi2_effect(freedom + z * np.sqrt(2 * freedom), freedom, rows=1))


def _misfit(in_window: Array, totals: Array, chance: float) -> Floats:
    """A level's term of chi-squared, in Zelterman's form, to which a level with a single row adds nothing."""
    excess, variance = in_window - totals * chance, totals * chance * (1 - chance)
    return np.asarray((excess**2 - (1 - 2 * chance) * excess - variance) / np.maximum(variance, _MIN_VARIANCE))


def _misfit_moments(totals: Ints, chance: float, least_reference_rows: int) -> Floats:
    """The mean, variance and third central moment of `_misfit`, for a level with each of these totals."""
    expected = totals * chance
    reach = _GRID_SIGMAS * np.sqrt(expected * (1 - chance)) + _GRID_ROWS
    highest = np.minimum(np.ceil(expected + reach), totals - least_reference_rows)
    lowest = np.maximum(np.floor(np.minimum(expected, highest) - reach), 0)
    # Each point stands for a run of whole numbers. Where there are few enough, a run is one number and the sum exact.
    run = np.maximum((highest - lowest + 1) / _GRID_POINTS, 1)
    in_window = highest + 0.5 - run * (np.arange(_GRID_POINTS)[:, np.newaxis] + 0.5)
    is_possible = in_window >= 0
    in_window = np.maximum(in_window, 0)
    log_weights = in_window * np.log(chance / (1 - chance)) - gammaln(in_window + 1) - gammaln(totals - in_window + 1)
    weights = np.exp(log_weights - log_weights.max(0)) * is_possible
    weights /= weights.sum(0)
    misfits = _misfit(in_window, totals, chance)
    mean = (weights * misfits).sum(0)
    deviations = misfits - mean
    weighted_squares = weights * deviations * deviations
    return np.array([mean, weighted_squares.sum(0), (weighted_squares * deviations).sum(0)])


def level_z(rows: LevelRows) -> Floats:
    """How far each level rose or fell: the signed root of its likelihood ratio, with a continuity correction."""
    totals = rows.both
    expected = totals * rows.window_chance
    excess = rows.window - expected
    in_window = expected + np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0)
    deviance = 2 * (rel_entr(in_window, expected) + rel_entr(totals - in_window, totals - expected))
    return np.asarray(np.sign(excess) * np.sqrt(np.maximum(deviance, 0)))


def best_of(z: float, tries: int) -> float:
    """The z that is as unlikely in one try as this is in any of several (Bonferroni), or 0 if that is likely.

    >>> round(best_of(5.0, tries=1000), 1), best_of(2.0, tries=1000)
    (3.4, 0.0)
    """
    log_chance = log_ndtr(-z) + np.log(tries)
    return float(-ndtri_exp(log_chance)) if log_chance < np.log(0.5) else 0.0
