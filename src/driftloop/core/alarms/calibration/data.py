"""The in-control windows that a calibration is fitted to."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from driftloop.core.alarms.calibration.noise import Noise
from driftloop.core.alarms.calibration.seasons import Seasons, week_slots
from driftloop.core.data.arrays import Bools, Floats, Ints, ratio
from driftloop.core.data.series import Family, MetricHistory, Series
from driftloop.core.data.windows import Calendar, Window


class Residuals(NamedTuple):
    """How far each point is from its season's centre, by window and series."""

    z: Floats  # in sigmas of sampling noise alone
    sampling_variance: Floats  # as a multiple of the series' scale squared
    row_skew: Floats


@dataclass(frozen=True)
class CalibrationData:
    """Past values, with a row for each window and a column for each series. One cell is a point."""

    series: list[Series]
    noise: Noise
    calendar: Calendar
    windows: list[Window]
    slots: Ints  # each window's place in the week
    hours: Floats  # each window's length
    values: Floats  # row counts are per hour
    sizes: Floats
    observed: Bools  # the points that have a value

    @classmethod
    def of(cls, series: list[Series], history: MetricHistory, calendar: Calendar) -> Self:
        """Prepare a history of those series for fitting."""
        noise = Noise(series)
        hours = np.array([window.hours for window in history.windows])
        values = history.values / noise.exposure(hours)
        return cls(
            series=series,
            noise=noise,
            calendar=calendar,
            windows=history.windows,
            slots=week_slots(calendar, history.windows),
            hours=hours,
            values=values,
            sizes=history.sizes,
            observed=np.isfinite(values) & ((history.sizes > 0) | noise.is_rate),
        )

    def in_family(self, *families: Family) -> Bools:
        return np.array([series.family in families for series in self.series], bool)

    def groups(self, key: Callable[[Series], Hashable], among: Bools) -> list[Ints]:
        """The positions of the marked series, grouped by a key."""
        positions = defaultdict(list)
        for position in np.flatnonzero(among):
            positions[key(self.series[position])].append(position)
        return [np.array(members) for members in positions.values()]

    def residuals(self, seasons: Seasons) -> Residuals:
        """Studentised residuals. A point is part of its own centre, so one of n has only 1 - 1/n of the variance."""
        center, windows = seasons.center[self.slots], seasons.windows[self.slots]
        spread = self.noise.at(center, seasons.rows[self.slots], self.sizes, self.hours)
        variance_left = np.where(windows > 1, 1 - ratio(1, windows, 0), np.nan)
        return Residuals(
            z=(self.values - center) / np.sqrt(spread.sampling_variance * variance_left),
            sampling_variance=spread.sampling_variance / spread.scale**2,
            row_skew=spread.row_skew,
        )
