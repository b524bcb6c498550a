"""What normal looks like for each series: its cycle, how much windows differ, and how long a swing lasts.

A window's value is its season's centre, plus sampling noise, plus a level that wanders between windows.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from datetime import timedelta

import numpy as np

from driftloop.core.alarms.calibration import pooling, seasons
from driftloop.core.alarms.calibration.noise import Noise
from driftloop.core.alarms.limits import Limits, straighten
from driftloop.core.data.arrays import Bools, Floats, Ints, nanmean, nanmedian, ratio
from driftloop.core.data.series import MetricHistory, Series
from driftloop.core.data.windows import DAY, Calendar, Window

# Until a series has been seen for a whole week, its level is assumed to wander by this much.
_CAUTION = 0.15
_WEEK = timedelta(days=7)
_LEAST_POINTS = 5
_OUTLIER = 4.5
_NARROW = 0.1  # of a row's variance lying between windows


class Calibration:
    def __init__(self, series: list[Series], history: MetricHistory, calendar: Calendar, anchored: Bools) -> None:
        """`anchored` series keep the reference's pooled value as their overall level, and learn only the rest."""
        self._series, self._calendar, self._noise = series, calendar, Noise(series)
        self._windows, self._sizes = history.windows, history.sizes
        self._slots = seasons.slots(calendar, history.windows)
        self._hours = np.array([window.hours for window in history.windows])
        self._values = history.values / self._noise.exposure(self._hours)
        with np.errstate(all="ignore"):
            seen = np.isfinite(self._values) & ((history.sizes > 0) | self._noise.is_rate)
            used = self._fit_seasons(seen)
            left = np.where(used, self._values - self._seasons.center[self._slots], np.nan)
            self._yearly = seasons.fit_yearly(history.windows, left)
            if self._yearly.any():
                self._values = self._values - seasons.harmonics(history.windows) @ self._yearly
                used = self._fit_seasons(seen)
            self.typical_size = np.nan_to_num(nanmedian(np.where(used, history.sizes, np.nan)))
            self._fit_variation(used, seen)
            self._settle_centers(used, anchored)
            self.uncalibrated |= self._shapeless()

    def _groups(self, key: Callable[[Series], Hashable], among: Bools) -> list[Ints]:
        groups = defaultdict(list)
        for index in np.flatnonzero(among):
            groups[key(self._series[index])].append(index)
        return [np.array(members) for members in groups.values()]

    def _residuals(self) -> tuple[Floats, Floats, Floats]:
        """In sampling sigmas; the sampling variance in units of the series' scale; and the skew of one row."""
        center, windows, rows = (table[self._slots] for table in self._seasons)
        spread = self._noise.at(center, rows, self._sizes, self._hours)
        shrinkage = np.where(windows > 1, 1 - ratio(1, windows, 0), np.nan)
        residuals = (self._values - center) / np.sqrt(spread.sampling * shrinkage)
        return residuals, spread.sampling / spread.scale**2, spread.skew

    def _fit_seasons(self, seen: Bools) -> Bools:
        """Fit, set aside a bad day or two, and fit again. Outliers that keep coming back are part of normal."""
        weights = np.where(self._noise.is_rate, 1, np.sqrt(self._sizes))
        used, points = seen, seen.sum(0)
        allowed = np.array([2 if one.family in ("quality", "volume") else 1 for one in self._series])
        for last in (False, False, False, True):
            self._seasons = seasons.fit(self._calendar, self._windows, self._values, weights * used, self._sizes)
            if last or not len(used):
                break
            size = np.where(used, np.abs(self._residuals()[0]), np.nan)
            scale = np.maximum(1.48 * nanmedian(size), np.where(self._noise.is_learnt, 0, 1))
            # The worst first, since it drags its season's centre away from the innocent.
            left_out = (seen & ~used) | (size > np.maximum(_OUTLIER * scale, np.nan_to_num(size).max(0) / 2))
            episodes = (left_out & ~np.vstack([np.zeros_like(left_out[:1]), left_out[:-1]])).sum(0)
            rare = (
                (episodes <= allowed + points / 300) & (left_out.sum(0) <= np.maximum(0.15 * points, 1)) & (points > 6)
            )
            if not (used & left_out & rare).any():
                break
            used = used & ~(left_out & rare)
        return used

    def _fit_variation(self, used: Bools, seen: Bools) -> None:
        noise = self._noise
        every, sampling, row_skew = self._residuals()
        residuals = np.where(used, every, np.nan)
        self.points = points = np.isfinite(residuals).sum(0)
        cells = np.nansum(np.where(used, ratio(1, self._seasons.windows[self._slots]), 0), axis=0)
        own, known = nanmean(residuals**2, otherwise=1), points >= 2
        own = np.where(np.isfinite(own), own, 1)
        informative = known & (own > 1e-6)

        def kind(one: Series) -> Hashable:
            metric = one.metric.partition(":")[0]
            return one.segment, metric, one.column if one.family in ("share", "label", "loss") else ""

        lag_one = ratio(nanmean(residuals[1:] * residuals[:-1], otherwise=0), own, 0)
        lag_one = np.where(informative, lag_one + (1 + 3 * lag_one) / np.maximum(points, 4), 0)
        for members in self._groups(kind, informative):
            lag_one[members] = pooling.autocorrelations(lag_one[members], points[members])
        lag_one = np.clip(lag_one, 0, 0.95)
        # Only the wandering level carries over, so a small lag-one correlation can hide a long memory.
        wandering = np.maximum(1 - ratio(1, own, 1), np.maximum(lag_one, 1e-9))
        slowest = np.maximum(0.6 ** (self._calendar.size / DAY), np.minimum(1.3 * lag_one, 0.95))
        self.memory = np.minimum(lag_one / wandering, slowest)
        self._lag_one = lag_one
        carried = 2 * lag_one / (1 - self.memory)
        fitted = 1 + 4 * self._yearly.any(0)
        self._level_error = np.minimum((fitted * (1 + carried) - 1) / np.maximum(points, 1), 0.5)
        own = own / (1 - self._level_error)
        freedom = np.maximum((points - cells) / (1 + 2 * lag_one**2 / (1 - self.memory**2)), 2)

        dispersion = own.copy()
        for members in self._groups(kind, informative & ~noise.is_learnt & ~noise.is_rate):
            dispersion[members], freedom[members] = pooling.dispersions(own[members], freedom[members])
        dispersion = self._cluster_rare_shares(dispersion)

        # Row counts can be steadier than Poisson, and a learnt series has no known sampling noise.
        self._sampling = np.select([noise.is_learnt, noise.is_rate], [dispersion / 2, np.clip(dispersion, 0.1, 1)], 1)
        self._between = np.maximum(dispersion - self._sampling, 0) / nanmean(np.where(used, 1 / sampling, np.nan), 0, 1)
        total = self._sampling + self._between / sampling
        standard = straighten(np.where(seen, every / np.sqrt(total), np.nan), row_skew * np.sqrt(total * sampling))
        # Steadier than sampling noise, a series' limits rest on theory and not on its few windows.
        freedom = np.where(noise.is_learnt | noise.is_rate, freedom, freedom / np.clip(dispersion, 0.1, 1) ** 2)
        # A wild day shows in every segment, but only in all the rows does it stand out enough to be learnt.
        segmented = np.array([bool(one.segment) for one in self._series], bool)
        varied = (dispersion > 1.5) & ~segmented
        for members in self._groups(lambda one: one.family, informative & (varied | segmented)):
            tails = pooling.tail_freedom(standard[:, members[varied[members]]])
            diluted = 4 + (tails - 4) / np.maximum(1 - 1 / np.maximum(dispersion[members], 1), 0.05)
            freedom[members] = np.minimum(freedom[members], np.where(varied[members], tails, diluted))

        self.cautious = (points < _LEAST_POINTS) | (seen.sum(0) * (self._calendar.size / _WEEK) < 0.99)
        self._caution = np.where(self.cautious, _CAUTION**2, 0)
        self.freedom = np.where(self.cautious, np.maximum(freedom, 30), np.minimum(freedom, pooling.NORMAL))

    def _cluster_rare_shares(self, dispersion: Floats) -> Floats:
        """Where a column's values come in runs, as weather does, so will the values that it has rarely shown."""
        level = nanmean(self._seasons.center)
        rare = np.array([one.family in ("share", "range") for one in self._series], bool) & ~(level > 0.05)
        has_delay_bias = np.array([one.family in ("share", "location") for one in self._series], bool) & ~rare
        for members in self._groups(lambda one: (one.segment, one.column), rare | has_delay_bias):
            if has_delay_bias[members].any():
                floor = np.median(dispersion[members[has_delay_bias[members]]])
                dispersion[members] = np.where(
                    rare[members], np.maximum(dispersion[members], floor), dispersion[members]
                )
        return dispersion

    def _shapeless(self) -> Bools:
        """A day of hourly temperatures is a narrow slice of the year's, so its shape only restates its level."""
        pairs = zip(self._series, self._between, strict=True)
        narrow = {one.key[:2] for one, between in pairs if one.family == "location" and between > _NARROW}
        return np.array([one.family == "shape" and one.key[:2] in narrow for one in self._series], bool)

    def _settle_centers(self, used: Bools, anchored: Bools) -> None:
        center, windows, rows = self._seasons
        pooled, weights = self._noise.pooled, self._sizes * used
        level = ratio((np.nan_to_num(self._values) * weights).sum(0), weights.sum(0))
        anchored = anchored & np.isfinite(pooled)
        center = np.where(anchored, np.nan_to_num(center - level) + pooled, center)
        # The reference's windows are part of what they are compared with, so they fit it better than later ones.
        misfit = np.array(
            [
                one.side == 1 and one.noise == "mean" and one.family not in ("loss", "slice", "bias")
                for one in self._series
            ],
            bool,
        )
        center = np.where(misfit & np.isfinite(pooled), np.maximum(center, pooled), center)
        self.uncalibrated = ~anchored & ((used.sum(0) == 0) | (self._noise.is_learnt & (self.points < _LEAST_POINTS)))
        self.uncalibrated |= anchored & self._noise.is_learnt & (self.points < _LEAST_POINTS)
        self._leverage = np.where(windows > 0, ratio(1, windows), ~anchored) + self._level_error
        self._leverage = np.where(anchored & self.cautious, 0, self._leverage)
        self._seasons = seasons.Seasons(center, windows, np.where(anchored, np.maximum(rows, 1000), rows))

    def at(self, window: Window, sizes: Floats, volume: float = 1.0) -> Limits:
        """`volume` is how far traffic has slowly grown since the reference."""
        slot, yearly = int(seasons.slots(self._calendar, [window])[0]), seasons.harmonics([window])[0] @ self._yearly
        return self._limits(slot, window.hours, sizes, volume, yearly)

    def typical(self) -> Limits:
        slot = int(self._slots[0]) if len(self._slots) else 0
        sizes = np.where(self.typical_size > 0, self.typical_size, 1000)
        return self._limits(slot, self._calendar.size / timedelta(hours=1), sizes, 1.0)

    def _limits(self, slot: int, hours: float, sizes: Floats, volume: float, yearly: Floats | float = 0.0) -> Limits:
        noise = self._noise
        center = self._seasons.center[slot] + yearly
        center = np.where(noise.is_share, np.clip(center, 0, 1), center)
        center = np.where(self.uncalibrated, np.nan, center) * np.where(noise.is_rate, volume, 1)
        with np.errstate(all="ignore"):
            spread = noise.at(center, self._seasons.rows[slot], sizes, np.array(hours))
            variance = self._sampling * spread.sampling + self._between * spread.scale**2
            # The centre's error is that of the windows it came from, however large this one is.
            usual = self._sampling * spread.sampling * np.where(noise.is_rate, 1, ratio(sizes, self.typical_size, 1))
            behind = ratio(self._seasons.rows[slot], self._seasons.windows[slot], np.inf)
            usual = usual * np.where(noise.is_rate, 1, np.maximum(ratio(self.typical_size, behind, 1), 1))
            variance += (usual + self._between * spread.scale**2) * self._leverage[slot]
            sigma = np.sqrt(variance + self._caution * spread.scale**2)
            exposure = noise.exposure(np.array(hours))
            return Limits(
                center * exposure, sigma * exposure, spread.skew * sigma / spread.scale, spread.unit * exposure
            )

    def inflation(self, weights: Floats) -> Floats:
        """How much more a weighted sum of consecutive points varies than it would if they were independent."""
        overlap = np.correlate(weights, weights, "full")[len(weights) :] / (weights @ weights)
        carried = 2 * self._lag_one * (overlap @ self.memory ** np.arange(len(overlap))[:, None])
        shared = np.where(self.cautious, 1, np.minimum(1.3 * (1 / np.maximum(self.points, 1) + self._level_error), 1))
        return np.asarray((1 - shared) * (1 + carried) + shared * weights.sum() ** 2 / (weights @ weights))
