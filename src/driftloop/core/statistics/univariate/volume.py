"""Row counts."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.series import Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCells


class Volume(Statistic):
    """Detects a rise or fall in traffic.

    Formula: `count` = the number of rows in the window, or in a segment of it. It is repeated for each column, with
    missing values included. Only the whole window's count is charted, and as rows an hour, so that a 23-hour day is
    no loss.

    >>> from driftloop.core.statistics.example import show
    >>> show("volume", reference={"age": [20, 30, 40, 50]}, window={"age": [20, None]})
    count = 2
    age count = 2
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._segment_keys = tuple((segment, "", "count") for segment in self.schema.segments)
        self._cells = ProfileCells(self.schema, by_segment=True)

    def series(self) -> Iterator[Series]:
        yield Series(segment="", column="", metric="count", family="volume", noise="rate")
        for segment in self.schema.segments[1:]:
            yield Series(segment=segment, column="", metric="count")
        for cell in self._cells:
            yield Series(segment=cell.segment, column=cell.column, metric="count")

    def measure(self, data: WindowData) -> Iterator[Block]:
        rows = data.profile.rows
        yield Block(keys=self._segment_keys, values=rows, sizes=rows)
        rows_by_cell = np.broadcast_to(rows[:, None], data.profile.present.shape)
        yield self._cells.block("count", rows_by_cell, rows_by_cell)
