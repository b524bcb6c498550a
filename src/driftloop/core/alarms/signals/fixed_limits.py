"""Signals from limits that are set, not learnt."""

from collections.abc import Sequence

import numpy as np

from driftloop.core.alarms.chart_result import THRESHOLD, ChartPoint, ChartResult, Signal
from driftloop.core.alarms.limits import Bounds
from driftloop.core.alarms.signals import BREACH_Z
from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.series import Series
from driftloop.core.data.settings import AlarmSettings

_SAMPLING_ALLOWANCE = 4.0  # standard errors by which a series' own limit must be passed


class FixedLimits:
    """A user's thresholds, which hold exactly, and series' own limits, which allow for sampling noise.

    Where a series has either, they replace its control charts.
    """

    def __init__(self, series: list[Series], settings: AlarmSettings) -> None:
        self._settings = settings
        own_limit = np.array([each.limit for each in series], float)
        side = np.array([each.side for each in series], int)
        self._lower = np.select([side < 0, side == 0], [own_limit, -own_limit], np.nan)
        self._upper = np.where(side >= 0, own_limit, np.nan)
        self._row_sd = np.nan_to_num(np.array([each.sd for each in series], float))
        # A threshold on one column is applied last, so that it wins over one on every column.
        for threshold in sorted(settings.thresholds, key=lambda threshold: threshold.column is not None):
            covered = [position for position, each in enumerate(series) if threshold.covers(*each.key)]
            self._lower[covered] = np.nan if threshold.lower is None else threshold.lower
            self._upper[covered] = np.nan if threshold.upper is None else threshold.upper
            self._row_sd[covered] = 0
        self.applies = np.isfinite(self._lower) | np.isfinite(self._upper)

    def override(self, learnt: Bounds, sizes: Floats) -> Bounds:
        """The fixed limits for a window with that many rows where there are any, and the learnt ones elsewhere."""
        allowance = _SAMPLING_ALLOWANCE * ratio(self._row_sd, np.sqrt(sizes), 0)
        return Bounds(
            lower=np.where(self.applies, self._lower - allowance, learnt.lower),
            upper=np.where(self.applies, self._upper + allowance, learnt.upper),
        )

    def add_signals(self, result: ChartResult, recent: Sequence[ChartPoint]) -> None:
        """Add an alarm for each broken limit, and rewrite those series' z and effect to say which windows broke it."""
        positions = np.flatnonzero(self.applies)
        if not len(positions):
            return
        breaches = self._breaches(result, recent, positions)
        result.z[:, positions] = BREACH_Z * breaches
        result.effect[:, positions] = breaches
        result.effect_sigma[positions] = 1 / BREACH_Z
        for position, direction in zip(positions.tolist(), breaches[-1], strict=True):
            if direction in (1, -1):
                lower, upper = result.lower[position], result.upper[position]
                result.signals.append(Signal(position, THRESHOLD, int(direction), alarm=True, lower=lower, upper=upper))

    def _breaches(self, result: ChartResult, recent: Sequence[ChartPoint], positions: Ints) -> Floats:
        """By recent window and series: 1 above the limits, -1 below, 0 within, and NaN if undefined or muted."""
        values = np.array([point.metric_values.values[positions] for point in recent])
        values[[bool(self._settings.muted(point.window)) for point in recent]] = np.nan
        above = np.where(values > result.upper[positions], 1.0, 0.0)
        below = np.where(values < result.lower[positions], -1.0, 0.0)
        return np.where(np.isfinite(values), above + below, np.nan)
