"""How much each series varies around its cycles, and how well that is known.

A series' dispersion is its variance as a multiple of what sampling alone would give. At 1, its windows differ only
by chance. What lies above 1 is put down to a level that wanders between windows.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from driftloop.core.alarms.calibration import pooling
from driftloop.core.alarms.calibration.autocorrelation import Autocorrelation, fit_autocorrelation
from driftloop.core.alarms.calibration.cycles import Cycles
from driftloop.core.alarms.calibration.data import CalibrationData
from driftloop.core.alarms.calibration.seasons import YEARLY_TERMS
from driftloop.core.alarms.limits import correct_for_skew
from driftloop.core.data.arrays import Bools, Floats, Ints, nanmean, ratio

MIN_POINTS = 5  # with fewer, a series' own variance is not trusted
_WEEK = timedelta(days=7)
_PROVISIONAL_FREEDOM = 30  # provisional limits are widened directly, so they need no heavy tails as well

_CONSTANT_DISPERSION = 1e-6  # a series below this never varied, and says nothing about its peers
_MIN_DISPERSION = 0.1
_MAX_LEVEL_ERROR = 0.5
_MIN_FREEDOM = 2
_RARE_SHARE = 0.05
_OVERDISPERSED = 1.5  # above this, the wandering level is large enough for its tails to be measured
_MIN_LEVEL_SHARE = 0.05  # of a segment's variance


@dataclass(frozen=True)
class Variation:
    """A window's variance is `sampling_factor * sampling variance + between_variance * scale ** 2`. See `Spread`."""

    sampling_factor: Floats
    between_variance: Floats
    autocorrelation: Autocorrelation
    level_error: Floats  # the centre's variance beyond 1 / points, as a share of a window's
    freedom: Floats  # of the Student's t that a standardised value follows
    points: Ints  # how many all this rests on
    provisional: Bools  # too few points, or less than a week of them


def fit_variation(cycles: Cycles) -> Variation:
    """Estimate each series' variance, autocorrelation and tails from the residuals of its cycles."""
    data = cycles.data
    residuals = data.residuals(cycles.weekly)
    z = np.where(cycles.used, residuals.z, np.nan)
    points = np.isfinite(z).sum(0)
    dispersion = nanmean(z**2, otherwise=1)
    dispersion = np.where(np.isfinite(dispersion), dispersion, 1)
    informative = (points >= 2) & (dispersion > _CONSTANT_DISPERSION)

    autocorrelation = fit_autocorrelation(data, z, dispersion, informative)
    level_error = _level_error(cycles, autocorrelation, points)
    dispersion = dispersion / (1 - level_error)  # the fitted centre absorbed that share of the variance
    freedom = np.maximum((points - _fitted_centers(cycles)) / autocorrelation.variance_inflation, _MIN_FREEDOM)

    has_known_noise = ~data.noise.is_learnt & ~data.noise.is_rate
    for peers in data.groups(pooling.peer_group, among=informative & has_known_noise):
        dispersion[peers], freedom[peers] = pooling.pool_dispersions(dispersion[peers], freedom[peers])
    dispersion = _raise_for_rare_shares(cycles, dispersion)

    sampling_factor = _sampling_factor(data, dispersion)
    mean_precision = nanmean(np.where(cycles.used, 1 / residuals.sampling_variance, np.nan), otherwise=1)
    between_variance = np.maximum(dispersion - sampling_factor, 0) / mean_precision

    # The limits of a series that is steadier than sampling noise rest on theory, and not on its few windows.
    freedom = np.where(has_known_noise, freedom / np.clip(dispersion, _MIN_DISPERSION, 1) ** 2, freedom)
    point_dispersion = sampling_factor + between_variance / residuals.sampling_variance
    standardised = correct_for_skew(
        np.where(data.observed, residuals.z / np.sqrt(point_dispersion), np.nan),
        residuals.row_skew * np.sqrt(point_dispersion * residuals.sampling_variance),
    )
    freedom = np.minimum(freedom, _tail_freedom(data, standardised, dispersion, informative))

    weeks_observed = data.observed.sum(0) * (data.calendar.size / _WEEK)
    provisional = (points < MIN_POINTS) | (weeks_observed < 0.99)  # 1, but for rounding
    freedom = np.where(
        provisional, np.maximum(freedom, _PROVISIONAL_FREEDOM), np.minimum(freedom, pooling.NORMAL_FREEDOM)
    )
    return Variation(
        sampling_factor=sampling_factor,
        between_variance=between_variance,
        autocorrelation=autocorrelation,
        level_error=level_error,
        freedom=freedom,
        points=points,
        provisional=provisional,
    )


def _fitted_centers(cycles: Cycles) -> Floats:
    """How many weekly centres each series has. Each of the n points behind a centre counts as 1 / n."""
    points_in_cell = cycles.weekly.windows[cycles.data.slots]
    return np.nansum(np.where(cycles.used, ratio(1, points_in_cell), 0), axis=0)


def _level_error(cycles: Cycles, autocorrelation: Autocorrelation, points: Ints) -> Floats:
    """What correlated windows and a yearly cycle add to the variance of the centre: (terms * inflation - 1) / n."""
    terms = np.where(cycles.yearly.any(0), 1 + YEARLY_TERMS, 1)
    return np.minimum((terms * autocorrelation.mean_inflation - 1) / np.maximum(points, 1), _MAX_LEVEL_ERROR)


def _raise_for_rare_shares(cycles: Cycles, dispersion: Floats) -> Floats:
    """Give each rare share at least the median dispersion of its column's level and common shares.

    Where a column's values come in runs, as weather does, so will the values that it has rarely shown.
    """
    data = cycles.data
    is_large = nanmean(cycles.weekly.center) > _RARE_SHARE
    is_rare = data.in_family("share", "range") & ~is_large
    is_common = data.in_family("share", "location") & ~is_rare
    raised = dispersion.copy()
    for members in data.groups(lambda series: (series.segment, series.column), among=is_rare | is_common):
        common, rare = members[is_common[members]], members[is_rare[members]]
        if len(common):
            raised[rare] = np.maximum(dispersion[rare], np.median(dispersion[common]))
    return raised


def _sampling_factor(data: CalibrationData, dispersion: Floats) -> Floats:
    """The part of the dispersion that shrinks as a window grows.

    It is 1 where sampling noise is known, and half of the whole where it is not. Row counts can be steadier than
    Poisson, so theirs may be under 1.
    """
    return np.select(
        [data.noise.is_learnt, data.noise.is_rate], [dispersion / 2, np.clip(dispersion, _MIN_DISPERSION, 1)], 1
    )


def _tail_freedom(data: CalibrationData, standardised: Floats, dispersion: Floats, informative: Bools) -> Floats:
    """The most degrees of freedom that each series may have, given how heavy its family's tails are.

    A wild day shows in every segment, but only over all rows does it stand out enough to be measured. So segments
    take their family's tails, diluted by their own larger share of sampling noise.
    """
    in_segment = np.array([bool(series.segment) for series in data.series], bool)
    shows_tails = (dispersion > _OVERDISPERSED) & ~in_segment
    level_share = np.maximum(1 - 1 / np.maximum(dispersion, 1), _MIN_LEVEL_SHARE)
    ceiling = np.full(len(data.series), np.inf)
    for members in data.groups(lambda series: series.family, among=informative & (shows_tails | in_segment)):
        family_freedom = pooling.tail_freedom(standardised[:, members[shows_tails[members]]])
        # The kurtosis of Student's t is proportional to 1 / (freedom - 4).
        diluted = 4 + (family_freedom - 4) / level_share[members]
        ceiling[members] = np.where(shows_tails[members], family_freedom, diluted)
    return ceiling
