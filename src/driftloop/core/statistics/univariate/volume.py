"""How many rows came."""

from collections.abc import Iterator

from driftloop.core.data.series import MetricValues, Series
from driftloop.core.statistics.base import Statistic, WindowData


class Volume(Statistic):
    """`count` on no column is the charted one; it is judged per elapsed hour, so a 23-hour day is no loss."""

    def series(self) -> Iterator[Series]:
        yield Series("", "", "count", "volume", "rate")
        yield from (Series(segment, "", "count") for segment in self.schema.segments[1:])
        for segment, column, _ in self.named(self.cells(by_segment=True)):
            yield Series(segment, column, "count")

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        rows = observed.profile.rows
        yield MetricValues.of(rows, rows)
        by_cell = rows[self.cells(by_segment=True).nonzero()[0]]
        yield MetricValues.of(by_cell, by_cell)
