"""Signals that come from outside the calibrated charts: fixed limits, stopped logs and sequential detectors."""

from collections.abc import Sequence

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint, ChartResult, Signal
from driftloop.core.alarms.sequential import streams
from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import VOLUME, Series
from driftloop.core.data.settings import AlarmSettings, Sequential

_BREACH = 6.0  # the z that a broken limit stands for
_ALLOWANCE = 4.0  # standard errors by which a series' own limit must be passed


class FixedLimits:
    """A user's thresholds, which hold exactly, and series' own limits, which allow for sampling."""

    def __init__(self, series: list[Series], settings: AlarmSettings) -> None:
        self._settings = settings
        limit, side, sd = (np.array([getattr(one, name) for one in series], float) for name in ("limit", "side", "sd"))
        self._lower = np.select([side < 0, side == 0], [limit, -limit], np.nan)
        self._upper, self._sd = np.where(side >= 0, limit, np.nan), np.nan_to_num(sd)
        # A threshold on one column wins over one on every column.
        for threshold in sorted(settings.thresholds, key=lambda threshold: threshold.column is not None):
            for index in (index for index, one in enumerate(series) if threshold.covers(*one.key)):
                self._lower[index], self._upper[index] = np.array([threshold.lower, threshold.upper], float)
                self._sd[index] = 0
        self.applies = np.isfinite(self._lower) | np.isfinite(self._upper)

    def over(self, lower: Floats, upper: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """These limits where there are any, and those given elsewhere."""
        allowance = _ALLOWANCE * ratio(self._sd, np.sqrt(sizes), 0)
        return np.where(self.applies, self._lower - allowance, lower), np.where(
            self.applies, self._upper + allowance, upper
        )

    def signal(self, chart_result: ChartResult, recent: Sequence[ChartPoint]) -> None:
        fixed = np.flatnonzero(self.applies)
        if not len(fixed):
            return
        values = np.array([point.metric_values.values[fixed] for point in recent])
        values[[bool(self._settings.muted(point.window)) for point in recent]] = np.nan
        breach = (values > chart_result.upper[fixed]) * 1.0 - (values < chart_result.lower[fixed]) + 0 * values
        chart_result.z[:, fixed] = _BREACH * breach
        chart_result.effect[:, fixed] = breach
        chart_result.sigma[fixed] = 1 / _BREACH
        for index, direction in zip(fixed.tolist(), breach[-1], strict=True):
            if abs(direction) == 1:
                chart_result.signals.append(
                    Signal(
                        index, "threshold", int(direction), True, chart_result.lower[index], chart_result.upper[index]
                    )
                )


def signal_stale(chart_result: ChartResult) -> None:
    index = chart_result.index[VOLUME]
    chart_result.z[-1, index] = np.fmin(chart_result.z[-1, index], -_BREACH)
    chart_result.effect[-1, index] = np.fmin(chart_result.effect[-1, index], -1 / 3)
    chart_result.signals.append(Signal(index, "stale", -1, True, 1.0, np.nan))


def signal_sequential(
    chart_result: ChartResult, recent: Sequence[ChartPoint], detectors: Sequence[Sequential], label: str | None
) -> None:
    """Detectors on the errors run where the verdict is of the labels' series; the others, where their metric is."""
    for one in detectors:
        watched = chart_result.index.get(("", one.column or label or "", one.metric or "excess_loss"))
        if watched is None:
            continue
        if one.column is None:
            if recent[-1].stream is None or np.isnan(chart_result.z[-1, watched]):
                continue
            count = streams.on_errors(
                one.name, [p.stream for p in recent if p.stream is not None][:-1], recent[-1].stream
            )
            direction, own = min(count, 1), chart_result.index["", label or "", one.name]
            chart_result.metric_values.values[own], chart_result.metric_values.sizes[own] = (
                count,
                len(recent[-1].stream),
            )
            chart_result.signals.extend([Signal(own, one.name, 1, False, np.nan, np.nan)] * direction)
            checksum_columns = [watched]
        else:
            values = np.array([point.metric_values.values[watched] for point in recent])
            direction = streams.on_metric(one.name, chart_result.z[:, watched], values)
            checksum_columns = [
                index for index, other in enumerate(chart_result.series) if other.key[:2] == ("", one.column)
            ]
        if direction:
            agreeing = [index for index in checksum_columns if chart_result.near_miss[index]]
            index = agreeing[0] if agreeing else watched
            direction = int(np.sign(chart_result.z[-1, index])) if agreeing else direction
            signal = Signal(
                index, one.name, direction, bool(agreeing), chart_result.lower[index], chart_result.upper[index]
            )
            if not any(other[:2] == signal[:2] for other in chart_result.signals):
                chart_result.signals.append(signal)
