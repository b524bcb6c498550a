"""Fits each series' cycles while setting aside a bad day or two."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.calibration.data import CalibrationData
from driftloop.core.alarms.calibration.seasons import Seasons, fit_weekly, fit_yearly, yearly_harmonics
from driftloop.core.data.arrays import Bools, Floats, nanmedian

_OUTLIER_ROUNDS = 3
_OUTLIER_SIGMAS = 4.5
_MAD_TO_SIGMA = 1.48  # for a normal distribution

# Outliers that keep coming back are part of normal. They are set aside only within all of these bounds.
_MAX_EPISODES = 1  # runs of outliers
_MAX_FEED_EPISODES = 2  # for the quality and volume series
_POINTS_PER_EXTRA_EPISODE = 300
_MAX_OUTLIER_SHARE = 0.15
_MIN_POINTS = 7


class Cycles(NamedTuple):
    """Each series' fitted cycles."""

    weekly: Seasons
    yearly: Floats  # weights on the harmonics
    used: Bools  # by window and series: the points that are observed and not outliers
    data: CalibrationData  # with the yearly cycle taken out of its values


def fit_cycles(data: CalibrationData) -> Cycles:
    """Fit the weekly cycle, then a yearly one to what is left. If any series has one, fit the week again without it."""
    weekly, used = _fit_weekly_without_outliers(data)
    yearly = fit_yearly(data.windows, np.where(used, data.values - weekly.center[data.slots], np.nan))
    if yearly.any():
        data = replace(data, values=data.values - yearly_harmonics(data.windows) @ yearly)
        weekly, used = _fit_weekly_without_outliers(data)
    return Cycles(weekly, yearly, used, data)


def _fit_weekly_without_outliers(data: CalibrationData) -> tuple[Seasons, Bools]:
    """Fit, set the worst points aside, and fit again. Returns the fit and the points that it used."""
    weights = np.where(data.noise.is_rate, 1, np.sqrt(data.sizes))

    def fit(points: Bools) -> Seasons:
        return fit_weekly(data.calendar, data.windows, data.values, np.where(points, weights, 0), data.sizes)

    used = data.observed
    seasons = fit(used)
    if not data.windows:
        return seasons, used
    for _ in range(_OUTLIER_ROUNDS):
        outliers = _new_outliers(data, seasons, used)
        if not outliers.any():
            break
        used = used & ~outliers
        seasons = fit(used)
    return seasons, used


def _new_outliers(data: CalibrationData, seasons: Seasons, used: Bools) -> Bools:
    """The used points to set aside next."""
    distance = np.where(used, np.abs(data.residuals(seasons).z), np.nan)
    # Where sampling noise is known, a series varies by at least that.
    robust_sigma = np.maximum(_MAD_TO_SIGMA * nanmedian(distance), np.where(data.noise.is_learnt, 0, 1))
    # Only the worst go in each round, since they drag their season's centre away from the ordinary points.
    half_of_worst = np.nan_to_num(distance).max(0) / 2
    is_far = distance > np.maximum(_OUTLIER_SIGMAS * robust_sigma, half_of_worst)
    already_set_aside = data.observed & ~used
    return is_far & _are_rare(data, already_set_aside | is_far)


def _are_rare(data: CalibrationData, outliers: Bools) -> Bools:
    """For each series, are these few enough to be bad days?"""
    points = data.observed.sum(0)
    after_an_outlier = np.vstack([np.zeros_like(outliers[:1]), outliers[:-1]])
    episodes = (outliers & ~after_an_outlier).sum(0)
    max_episodes = np.where(data.in_family("quality", "volume"), _MAX_FEED_EPISODES, _MAX_EPISODES)
    few_episodes = episodes <= max_episodes + points / _POINTS_PER_EXTRA_EPISODE
    few_points = outliers.sum(0) <= np.maximum(_MAX_OUTLIER_SHARE * points, 1)
    return few_episodes & few_points & (points >= _MIN_POINTS)
