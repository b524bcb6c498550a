"""The default model of each series while it is in control."""

import numpy as np

from driftloop.core.alarms.calibration.cycles import Cycles, fit_cycles
from driftloop.core.alarms.calibration.data import CalibrationData
from driftloop.core.alarms.calibration.noise import Spread
from driftloop.core.alarms.calibration.seasons import Seasons, week_slots, yearly_harmonics
from driftloop.core.alarms.calibration.variation import MIN_POINTS, Variation, fit_variation
from driftloop.core.alarms.limits import Limits
from driftloop.core.data.arrays import Bools, Floats, nanmedian, ratio
from driftloop.core.data.series import MetricHistory, Series
from driftloop.core.data.windows import HOUR, Calendar, Window

_PROVISIONAL_SD = 0.15  # until a series has been seen for a week, its level is taken to wander by this much scale
_ASSUMED_ROWS = 1000  # where a number of rows is needed and no window gives one
_NARROW_WINDOW_VARIANCE = 0.1  # the share of a row's variance lying between windows, above which shape is not charted
_SHARED_ERROR_MARGIN = 1.3  # on the centre's error, which a chart with memory cannot average away


class Calibration:
    """Where each series is expected in any window, and how much it may vary there. The model is

        value = weekly cycle + yearly cycle + wandering level + sampling noise

    `cycles` fits the first two, and `variation` the level's variance and autocorrelation. `noise` gives the last from
    the window's own size. The limits also allow for the error in the fitted centre.
    """

    def __init__(self, series: list[Series], history: MetricHistory, calendar: Calendar, anchored: Bools) -> None:
        """`anchored` series keep the reference's pooled value as their overall level, and learn only the rest."""
        with np.errstate(all="ignore"):
            cycles = fit_cycles(CalibrationData.of(series, history, calendar))
            variation = fit_variation(cycles)
            anchored = anchored & np.isfinite(cycles.data.noise.pooled)
            self._weekly = _adjust_to_reference(cycles, anchored)
            self._leverage = _leverage(cycles.weekly, variation, anchored)
            self._uncalibrated = _has_too_few_points(cycles, variation, anchored) | _is_redundant(series, variation)
            self._typical_size = np.nan_to_num(nanmedian(np.where(cycles.used, history.sizes, np.nan)))
        self._calendar = calendar
        self._noise = cycles.data.noise
        self._yearly = cycles.yearly
        self._variation = variation
        self._first_slot = int(cycles.data.slots[0]) if history.windows else 0
        self._provisional_variance = np.where(variation.provisional, _PROVISIONAL_SD**2, 0)

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of the Student's t that each series' z follows."""
        return self._variation.freedom

    def at(self, window: Window, sizes: Floats, shift: Floats | float = 0.0) -> Limits:
        """The limits for a window with that many rows, around a centre that has moved by `shift`.

        See `Noise.shifted` for its unit.
        """
        slot = int(week_slots(self._calendar, [window])[0])
        center = self._weekly.center[slot] + yearly_harmonics([window])[0] @ self._yearly
        return self._limits(self._noise.shifted(center, shift), slot, window.hours, sizes)

    def typical(self) -> Limits:
        """The limits for a window of the usual size."""
        sizes = np.where(self._typical_size > 0, self._typical_size, _ASSUMED_ROWS)
        center = self._weekly.center[self._first_slot]
        return self._limits(center, self._first_slot, self._calendar.size / HOUR, sizes)

    def variance_inflation(self, weights: Floats) -> Floats:
        """How many times more a weighted sum of consecutive z values varies than if they were independent.

        The centre's error is the same in every window, so its share of the variance adds up in full. The rest is
        correlated as the wandering level is.
        """
        variation = self._variation
        center_error = _SHARED_ERROR_MARGIN * (1 / np.maximum(variation.points, 1) + variation.level_error)
        shared = np.where(variation.provisional, 1, np.minimum(center_error, 1))
        if_correlated = variation.autocorrelation.weighted_sum_inflation(weights)
        if_identical = weights.sum() ** 2 / (weights @ weights)
        return np.asarray((1 - shared) * if_correlated + shared * if_identical)

    def _limits(self, center: Floats, slot: int, hours: float, sizes: Floats) -> Limits:
        """The limits around a centre that the cycles give."""
        noise = self._noise
        center = np.where(noise.is_share, np.clip(center, 0, 1), center)
        center = np.where(self._uncalibrated, np.nan, center)
        with np.errstate(all="ignore"):
            spread = noise.at(center, self._weekly.rows[slot], sizes, np.array(hours))
            sigma = np.sqrt(self._variance(spread, slot, sizes))
            exposure = noise.exposure(np.array(hours))
            return Limits(
                center=center * exposure,
                sigma=sigma * exposure,
                skew=spread.row_skew * sigma / spread.scale,
                unit=spread.unit * exposure,
            )

    def _variance(self, spread: Spread, slot: int, sizes: Floats) -> Floats:
        """The variance of a value around the fitted centre: the window's own, plus the centre's."""
        sampling = self._variation.sampling_factor * spread.sampling_variance
        between = self._variation.between_variance * spread.scale**2
        # The centre's error is that of the windows it came from, however large this one is. Those are of the typical
        # size, or of this slot's if that is smaller.
        slot_size = ratio(self._weekly.rows[slot], self._weekly.windows[slot], np.inf)
        size_ratio = ratio(sizes, self._typical_size, 1) * np.maximum(ratio(self._typical_size, slot_size, 1), 1)
        past_sampling = sampling * np.where(self._noise.is_rate, 1, size_ratio)
        of_center = (past_sampling + between) * self._leverage[slot]
        return sampling + between + of_center + self._provisional_variance * spread.scale**2


def _adjust_to_reference(cycles: Cycles, anchored: Bools) -> Seasons:
    """The weekly cycle, moved to the reference's pooled value for the series that should start from it."""
    data, weekly = cycles.data, cycles.weekly
    pooled = data.noise.pooled
    weights = np.where(cycles.used, data.sizes, 0)
    own_level = ratio((np.nan_to_num(data.values) * weights).sum(0), weights.sum(0))
    center = np.where(anchored, np.nan_to_num(weekly.center - own_level) + pooled, weekly.center)
    # The reference's windows are part of what they are compared with, so they fit it better than later ones will.
    measures_misfit = np.array([_measures_misfit(series) for series in data.series], bool)
    center = np.where(measures_misfit & np.isfinite(pooled), np.maximum(center, pooled), center)
    return Seasons(center, weekly.windows, np.where(anchored, np.maximum(weekly.rows, _ASSUMED_ROWS), weekly.rows))


def _measures_misfit(series: Series) -> bool:
    """Is it a one-sided measure of how far the inputs are from the reference?"""
    return series.side == 1 and series.noise == "mean" and series.family not in ("loss", "slice", "bias")


def _leverage(weekly: Seasons, variation: Variation, anchored: Bools) -> Floats:
    """By slot and series, the variance of the fitted centre as a share of one window's."""
    without_windows = np.where(anchored, 0, 1)
    leverage = np.where(weekly.windows > 0, ratio(1, weekly.windows), without_windows) + variation.level_error
    return np.where(anchored & variation.provisional, 0, leverage)


def _has_too_few_points(cycles: Cycles, variation: Variation, anchored: Bools) -> Bools:
    lacks_center = ~anchored & ~cycles.used.any(0)
    lacks_variance = cycles.data.noise.is_learnt & (variation.points < MIN_POINTS)
    return lacks_center | lacks_variance


def _is_redundant(series: list[Series], variation: Variation) -> Bools:
    """The shape series of columns whose windows each hold a narrow slice of their values.

    A day of hourly temperatures is a narrow slice of the year's, so its shape only restates its level.
    """
    narrow_columns = {
        (each.segment, each.column)
        for each, between_variance in zip(series, variation.between_variance, strict=True)
        if each.family == "location" and between_variance > _NARROW_WINDOW_VARIANCE
    }
    return np.array([each.family == "shape" and (each.segment, each.column) in narrow_columns for each in series], bool)
