"""What goes into a window's control charts, and what comes out."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, Ints, nanmean
from driftloop.core.data.series import Key, MetricValues, Series
from driftloop.core.data.windows import Window

# Rules that fire on one window alone. The others are named after their chart, run rule or sequential detector.
SINGLE_POINT = "we1"  # Western Electric's first rule: one point beyond the limits
THRESHOLD = "threshold"


class ChartPoint(NamedTuple):
    """One window's input to the charts."""

    window: Window
    metric_values: MetricValues
    logged: Window | None = None  # when its rows were logged, if they are labels that came later
    error_stream: Ints | None = None  # labels and predictions in order, for sequential detectors


class Signal(NamedTuple):
    """One rule firing on one series. Unless it is an alarm, it is only a warning."""

    position: int  # of the series
    rule: str
    direction: int  # 1 for up, -1 for down
    alarm: bool
    lower: float = np.nan  # the rule's limits, in the metric's own unit
    upper: float = np.nan


class ExpectedAndValue(NamedTuple):
    """A series' value in one window, beside what was expected of it."""

    expected: float
    value: float


@dataclass(frozen=True)
class ChartResult:
    """What the charts show in one window. Every array has an entry for each series, NaN if it is not charted."""

    series: list[Series]
    index: dict[Key, int]  # each series' position
    metric_values: MetricValues
    center: Floats
    lower: Floats
    upper: Floats
    unit: Floats  # the change that counts as an effect of 1
    standard_error: Floats  # one window's noise, in the metric's own unit
    effect_sigma: Floats  # the same noise, as an effect
    p_values: Floats
    near_miss: Bools
    signals: list[Signal]
    points: list[ChartPoint]  # the windows that the charts remember; this one is last
    z: Floats  # a row for each of those windows
    effect: Floats  # likewise

    @cached_property
    def recent(self) -> list[Window]:
        return [point.window for point in self.points]

    @cached_property
    def alarms(self) -> Ints:
        """The direction of each series' first alarm, or 0. Read it only once every signal has been added."""
        directions = np.zeros(len(self.series), np.int64)
        for signal in self.signals:
            if signal.alarm and not directions[signal.position]:
                directions[signal.position] = signal.direction
        return directions

    def first_row_from(self, moment: datetime) -> int:
        """The row in `z` and `effect` of the first window from that moment on, or else of this window."""
        row = bisect_left(self.recent, moment, key=lambda window: window.start)
        return min(row, len(self.recent) - 1)

    def expected_and_value(self, key: Key) -> ExpectedAndValue:
        """A series' value in this window, beside its chart's centre or, without a chart, the reference's value."""
        if key not in self.index:
            return ExpectedAndValue(np.nan, np.nan)
        position = self.index[key]
        center = self.center[position]
        expected = self.series[position].center if np.isnan(center) else center
        return ExpectedAndValue(expected, self.metric_values.values[position])

    def mean_effect(self, key: Key, since: datetime) -> float:
        """A series' mean effect from that time on. NaN if there is no such series."""
        if key not in self.index:
            return np.nan
        return float(nanmean(self.effect[self.first_row_from(since) :, self.index[key]]))

    def z_of_mean(self, key: Key, since: datetime) -> float:
        """A series' shift from that time on, in sigmas of its mean: mean(z) * sqrt(windows)."""
        if key not in self.index:
            return np.nan
        z = self.z[self.first_row_from(since) :, self.index[key]]
        return float(nanmean(z) * np.sqrt(np.isfinite(z).sum()))
