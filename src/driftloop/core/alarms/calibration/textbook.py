"""Limits as the textbooks set them, for monitors with `limits: textbook`."""

import numpy as np

from driftloop.core.alarms.calibration.noise import Noise
from driftloop.core.alarms.charts import shewhart
from driftloop.core.alarms.limits import Limits
from driftloop.core.data.arrays import Floats
from driftloop.core.data.series import MetricHistory, Series
from driftloop.core.data.windows import Window

_MIN_WINDOWS = 2


class Textbook:
    """Puts each series on a Shewhart chart, with no cycles and no allowance for a wandering level.

    Means go on x-bar charts, standard deviations on S charts, shares on p charts, volume on a c chart, and the rest on
    individuals charts.
    """

    def __init__(self, series: list[Series], history: MetricHistory) -> None:
        self._history = history
        self._hours = np.array([window.hours for window in history.windows])[:, np.newaxis]
        self._noise = Noise(series)
        index = {each.key: position for position, each in enumerate(series)}
        self._column_sds = history.values[:, [index.get((each.segment, each.column, "std"), 0) for each in series]]
        metrics = np.array([each.metric for each in series])
        # A window of one row has no spread of its own, so its mean goes on an individuals chart.
        self._is_mean = (metrics == "mean") & np.isfinite(self._column_sds).any(0)
        self._is_std = metrics == "std"
        self._uncalibrated = np.isfinite(history.values).sum(0) < _MIN_WINDOWS

    def at(self, window: Window, sizes: Floats, shift: Floats | float = 0.0) -> Limits:
        """The limits for a window with that many rows, around a centre that has moved by `shift`."""
        values, past_sizes, noise = self._history.values, self._history.sizes, self._noise
        applies = [self._is_mean, self._is_std, noise.is_share, noise.is_rate]
        with np.errstate(invalid="ignore", over="ignore"):
            charts = [
                shewhart.xbar_chart(values, self._column_sds, past_sizes, sizes),
                shewhart.s_chart(values, past_sizes, sizes),
                shewhart.p_chart(values, past_sizes, sizes),
                shewhart.c_chart(values, self._hours, window.hours),
            ]
            individuals = shewhart.individuals_chart(values)
        center = np.select(applies, [chart.center for chart in charts], individuals.center)
        center = np.where(self._uncalibrated, np.nan, noise.shifted(center, shift))
        return Limits(
            center=center,
            sigma=np.select(applies, [chart.sigma for chart in charts], individuals.sigma),
            skew=np.zeros_like(center),
            unit=noise.at(center, past_sizes.sum(0), sizes, hours=np.array(1.0)).unit,
        )
