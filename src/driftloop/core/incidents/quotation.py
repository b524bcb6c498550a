"""The figures that a finding's sentence may quote, each with the period that it describes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import Key
from driftloop.core.data.windows import DAY, Window
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding

_WINDOWS_BEFORE = 14  # at most this many are quoted as how things stood
_MIN_WINDOWS_BEFORE = 5
# They are not quoted if they differ from what was expected by more than this share of the change, as they do where
# the change is on a Sunday and Sundays are unlike other days.
_MAX_GAP_TO_EXPECTED = 0.5

FormatPair = Callable[[float, float], tuple[str, str]]


class Earlier(NamedTuple):
    """What a value is set against."""

    value: float
    words: str  # with {} for the value


class Quotation:
    """A finding's series, and others of its column, from the chart's row `first` to the newest."""

    def __init__(self, finding: Finding, context: DiagnosisContext, first: int, *, further: bool = False) -> None:
        """`further` says that this is a development, whose earlier level has been given already."""
        result = context.chart_result(finding)
        assert result is not None
        self.finding, self.context, self.result, self.further = finding, context, result, further
        self.segment, self.column, self.metric = finding.key
        if not finding.segment and ("", self.column, self.metric) in result.index:
            self.segment = ""  # the change is not confined to it, so the figures for all rows are quoted
        self.name = f"{self.column} in {self.segment}" if self.segment else self.column
        self.level = self.metric.partition(":")[2]
        self.note = result.metric_values.notes.get(result.index[finding.key])

        # A period must hold no excluded rows, or its figures would not be those of all its rows.
        is_charted = np.isfinite(result.z[:, result.index[finding.key]])
        has_rows = np.array([point.metric_values.sizes[result.index[finding.key]] > 0 for point in result.points])
        excluded = np.flatnonzero(has_rows & ~is_charted)
        newest = len(result.points) - 1
        self._first = min(max([first, *(excluded + 1)]), newest)
        self._first_before = max([self._first - _WINDOWS_BEFORE, 0, *(excluded[excluded < self._first] + 1)])

    @property
    def when(self) -> str:
        return self.period(self.result.recent[self._first :])

    @property
    def newest_window(self) -> str:
        return self.period(self.result.recent[-1:])

    def period(self, windows: list[Window]) -> str:
        dates = self.context.calendar.period(Window(windows[0].start, windows[-1].end))
        return f"in the labels that came {dates}" if self.finding.from_labels else dates

    def has(self, metric: str) -> bool:
        return self._key(metric) in self.result.index

    def value(self, metric: str) -> float:
        return self._pooled(metric, self.result.points[self._first :])

    def effect(self, metric: str) -> float:
        return self.result.mean_effect(self._key(metric), self.result.recent[self._first].start)

    def earlier(self, metric: str) -> Earlier:
        """The reference for slow drift. For a step, the windows before it or else what was expected."""
        position = self.result.index[self._key(metric)]
        if self.finding.trigger == "slow":
            return Earlier(self.result.series[position].center, "against {} in the reference")
        value, points = self.value(metric), self.result.points[self._first_before : self._first]
        before, expected = self._pooled(metric, points), value - self.effect(metric) * self.result.unit[position]
        is_typical = abs(before - expected) <= _MAX_GAP_TO_EXPECTED * abs(value - expected)
        if len(points) < _MIN_WINDOWS_BEFORE or not is_typical:
            return Earlier(expected, "where about {} was expected")
        unit = "days" if self.context.calendar.size == DAY else "windows"
        return Earlier(before, f"against {{}} in the {len(points)} {unit} before")

    def change(self, what: str, metric: str, format_pair: FormatPair) -> str:
        """Such as 'The mean of age rose: it was 44 on 3 March 2025, against 40 in the 14 days before.'"""
        value, earlier = self.value(metric), self.earlier(metric)
        before, after = format_pair(earlier.value, value)
        if math.isnan(earlier.value):
            return f"{what} was {after} {self.when}."
        verb = "rose" if value > earlier.value else "fell"
        if self.further:
            return f"It then {verb} further, to {after} {self.when}."
        if self.finding.trigger == "slow":
            verb = f"has drifted {'up' if value > earlier.value else 'down'}"
        return f"{what} {verb}: it was {after} {self.when}, {earlier.words.format(before)}."

    def _key(self, metric: str) -> Key:
        return self.segment, self.column, metric

    def _pooled(self, metric: str, points: list[ChartPoint]) -> float:
        """A metric over all the rows of those windows. The number of rows is for one window."""
        values, sizes = self._values(metric, points)
        if metric == "count":
            return float(ratio(values.sum(), len(values)))
        if metric == "std":
            means, _ = self._values("mean", points)
            between = np.nansum(sizes * (means - self._pooled("mean", points)) ** 2)
            return float(np.sqrt(ratio(np.nansum((sizes - 1) * values**2) + between, max(sizes.sum() - 1, 0))))
        known = np.isfinite(values)
        return float(ratio(values[known] @ sizes[known], sizes[known].sum()))

    def _values(self, metric: str, points: list[ChartPoint]) -> tuple[Floats, Floats]:
        position = self.result.index[self._key(metric)]
        values = np.array([point.metric_values.values[position] for point in points])
        return values, np.array([point.metric_values.sizes[position] for point in points])
