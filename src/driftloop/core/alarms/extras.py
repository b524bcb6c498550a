"""Signals that come from outside the calibrated charts: fixed limits, stopped logs and sequential detectors."""

from collections.abc import Sequence

import numpy as np

from driftloop.core.alarms import streams
from driftloop.core.alarms.verdict import Point, Signal, Verdict
from driftloop.core.arrays import Floats, ratio
from driftloop.core.series import VOLUME, Series
from driftloop.core.settings import AlarmSettings, Sequential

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
        for override in sorted(settings.overrides, key=lambda override: override.column is not None):
            for index in (index for index, one in enumerate(series) if override.covers(*one.key)):
                self._lower[index], self._upper[index] = np.array([override.lower, override.upper], float)
                self._sd[index] = 0
        self.applies = np.isfinite(self._lower) | np.isfinite(self._upper)

    def over(self, lower: Floats, upper: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """These limits where there are any, and those given elsewhere."""
        allowance = _ALLOWANCE * ratio(self._sd, np.sqrt(sizes), 0)
        return np.where(self.applies, self._lower - allowance, lower), np.where(
            self.applies, self._upper + allowance, upper
        )

    def signal(self, verdict: Verdict, recent: Sequence[Point]) -> None:
        fixed = np.flatnonzero(self.applies)
        if not len(fixed):
            return
        values = np.array([point.readings.values[fixed] for point in recent])
        values[[bool(self._settings.muted(point.window)) for point in recent]] = np.nan
        breach = (values > verdict.upper[fixed]) * 1.0 - (values < verdict.lower[fixed]) + 0 * values
        verdict.z[:, fixed] = _BREACH * breach
        verdict.effect[:, fixed] = breach
        verdict.sigma[fixed] = 1 / _BREACH
        for index, direction in zip(fixed.tolist(), breach[-1], strict=True):
            if abs(direction) == 1:
                verdict.signals.append(
                    Signal(index, "threshold", int(direction), True, verdict.lower[index], verdict.upper[index])
                )


def signal_stale(verdict: Verdict) -> None:
    index = verdict.place[VOLUME]
    verdict.z[-1, index] = np.fmin(verdict.z[-1, index], -_BREACH)
    verdict.effect[-1, index] = np.fmin(verdict.effect[-1, index], -1 / 3)
    verdict.signals.append(Signal(index, "stale", -1, True, 1.0, np.nan))


def signal_sequential(
    verdict: Verdict, recent: Sequence[Point], detectors: Sequence[Sequential], label: str | None
) -> None:
    """Detectors on the errors run where the verdict is of the labels' series; the others, where their metric is."""
    for one in detectors:
        watched = verdict.place.get(("", one.column or label or "", one.metric or "excess_loss"))
        if watched is None:
            continue
        if one.column is None:
            if recent[-1].stream is None or np.isnan(verdict.z[-1, watched]):
                continue
            count = streams.on_errors(
                one.name, [p.stream for p in recent if p.stream is not None][:-1], recent[-1].stream
            )
            direction, own = min(count, 1), verdict.place["", label or "", one.name]
            verdict.readings.values[own], verdict.readings.sizes[own] = count, len(recent[-1].stream)
            verdict.signals.extend([Signal(own, one.name, 1, False, np.nan, np.nan)] * direction)
            witnesses = [watched]
        else:
            values = np.array([point.readings.values[watched] for point in recent])
            direction = streams.on_metric(one.name, verdict.z[:, watched], values)
            witnesses = [index for index, other in enumerate(verdict.series) if other.key[:2] == ("", one.column)]
        if direction:
            agreeing = [index for index in witnesses if verdict.near_miss[index]]
            index = agreeing[0] if agreeing else watched
            direction = int(np.sign(verdict.z[-1, index])) if agreeing else direction
            signal = Signal(index, one.name, direction, bool(agreeing), verdict.lower[index], verdict.upper[index])
            if not any(other[:2] == signal[:2] for other in verdict.signals):
                verdict.signals.append(signal)
