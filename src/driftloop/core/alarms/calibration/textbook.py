"""Limits as the textbooks set them, for monitors that ask: x-bar, S, p, c and individuals charts at three sigmas."""

import numpy as np

from driftloop.core.alarms.calibration.noise import Noise
from driftloop.core.alarms.charts import shewhart
from driftloop.core.alarms.limits import Limits
from driftloop.core.data.arrays import Floats, nanmedian
from driftloop.core.data.series import MetricHistory, Series
from driftloop.core.data.windows import Window


class Textbook:
    def __init__(self, series: list[Series], history: MetricHistory) -> None:
        self._history, self._noise = history, Noise(series)
        place = {one.key: index for index, one in enumerate(series)}
        self._sds = history.values[:, [place.get((one.segment, one.column, "std"), 0) for one in series]]
        metrics = np.array([one.metric for one in series])
        # A window of one row has no spread of its own, so its mean goes on an individuals chart.
        grouped = np.isfinite(self._sds).any(0)
        self._is_mean, self._is_std = (metrics == "mean") & grouped, metrics == "std"
        self.typical_size = np.nan_to_num(nanmedian(history.sizes))
        self.cautious = np.zeros(len(series), bool)
        self.uncalibrated = np.isfinite(history.values).sum(0) < 2

    def at(self, window: Window, sizes: Floats, volume: float = 1.0) -> Limits:
        values, usual, noise = self._history.values, self._history.sizes, self._noise
        hours = np.array([window.hours for window in self._history.windows])[:, None]
        with np.errstate(invalid="ignore", over="ignore"):
            charts = [
                shewhart.xbar(values, self._sds, usual, sizes),
                shewhart.s(values, usual, sizes),
                shewhart.p(values, usual, sizes),
                shewhart.c(values, hours, window.hours),
            ]
            other = shewhart.individuals(values)
        which = [self._is_mean, self._is_std, noise.is_share, noise.is_rate]
        center = np.where(self.uncalibrated, np.nan, np.select(which, [chart.center for chart in charts], other.center))
        sigma = np.select(which, [chart.sigma for chart in charts], other.sigma)
        unit = noise.at(center, usual.sum(0), sizes, np.array(1.0)).unit
        return Limits(center, sigma, np.zeros_like(center), unit)
