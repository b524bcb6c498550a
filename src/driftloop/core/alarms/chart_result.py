"""What goes into a window's charts, and what comes out."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, Ints
from driftloop.core.data.series import Key, MetricValues, Series
from driftloop.core.data.windows import Window


class ChartPoint(NamedTuple):
    window: Window
    metric_values: MetricValues
    volume: float = 1.0  # how far traffic had slowly grown since the reference
    stale: bool = False  # it is empty, and that is not normal
    stream: Ints | None = None  # of errors, for sequential detectors


class Signal(NamedTuple):
    series: int
    rule: str
    direction: int
    alarm: bool
    lower: float
    upper: float


@dataclass(frozen=True)
class ChartResult:
    """Arrays have an entry for each series."""

    series: list[Series]
    index: dict[Key, int]
    metric_values: MetricValues
    center: Floats
    lower: Floats
    upper: Floats
    unit: Floats  # the change that counts as an effect of 1
    sigma: Floats  # in that unit
    noise: Floats  # the same in the metric's own unit
    p_values: Floats
    near_miss: Bools
    signals: list[Signal]
    recent: list[Window]  # this window is last
    z: Floats  # a row for each recent window, as is `effect`
    effect: Floats

    @cached_property
    def alarms(self) -> Ints:
        """Each series' direction, or 0."""
        alarms = np.zeros(len(self.series), np.int64)
        for signal in reversed(self.signals):
            alarms[signal.series] = signal.direction if signal.alarm else alarms[signal.series]
        return alarms

    def row(self, moment: datetime) -> int:
        """The first recent window from that moment on, or else this one."""
        return min(bisect_left(self.recent, (moment,)), len(self.recent) - 1)
