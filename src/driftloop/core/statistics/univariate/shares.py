"""Counts and shares of each level or class."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Array, ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import MAX_LEVELS
from driftloop.core.statistics.base import Fitted, Statistic, WindowData

MAX_CHARTED = 30
_MAX_CLASSES = 200


class Shares(Statistic):
    """`share:<level>` is out of the rows with a value. Levels beyond the commonest are charted as `other_share`."""

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._names: list[tuple[str, str, str]] = []
        spans = []
        for segment, name, (row, position) in self.named(self.cells(~self.schema.numeric, by_segment=True)):
            column, first = self.schema.columns[position], self.schema.offsets[position]
            charted = column.levels[: {"feature": MAX_CHARTED, "identifier": 0}.get(column.role, _MAX_CLASSES)]
            for index, level in enumerate(charted):
                self._names.append((segment, name, f"share:{level}"))
                spans.append((row, position, first + index, first + index + 1))
            if len(column.levels) > len(charted):
                self._names.append((segment, name, "other_share"))
                spans.append((row, position, first + len(charted), first + min(len(column.levels), MAX_LEVELS) + 1))
        self._row, self._position, self._first, self._end = np.array(spans, int).reshape(-1, 4).T
        self._counted = [i for i, (segment, _, metric) in enumerate(self._names) if not segment and ":" in metric]

    def series(self) -> Iterator[Series]:
        shares = ratio(*self._counts(self.reference.profile))
        for (segment, column, metric), share in zip(self._names, shares, strict=True):
            yield Series(segment, column, metric, "share", "share", share, unit=0.1, store_on_alarm_only=bool(segment))
        for _, column, metric in (self._names[index] for index in self._counted):
            yield Series("", column, metric.replace("share", "count", 1))

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        counts, present = self._counts(observed.profile)
        yield MetricValues.of(ratio(counts, present), present)
        yield MetricValues.of(counts[self._counted], present[self._counted])

    def _counts(self, profile: Profile) -> tuple[Array, Array]:
        upto = np.pad(np.cumsum(profile.counts, axis=1), ((0, 0), (1, 0)))
        return upto[self._row, self._end] - upto[self._row, self._first], profile.present[self._row, self._position]
