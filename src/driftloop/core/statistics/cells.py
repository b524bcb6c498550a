"""Selects cells of a profile's arrays, which have a row for each segment and a column for each monitored column."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Array, Bools
from driftloop.core.data.series import Key, Note
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.statistics.blocks import Block


class ProfileCell(NamedTuple):
    """One column in one segment."""

    segment: str
    column: str
    at: tuple[int, int]  # indexes an array by segment and column

    @property
    def position(self) -> int:
        """The column's position in the schema."""
        return self.at[1]


class ProfileCells:
    """The cells that a metric applies to. Their names and their values come from one index, so they cannot disagree.

    `columns` is a mask of the schema's columns, or None for all. Without `by_segment`, only the first segment, which
    is all rows, is selected. A segment's own column is constant within it, so it is always left out there.
    """

    def __init__(self, schema: ProfileSchema, columns: Bools | None = None, *, by_segment: bool = False) -> None:
        mask = np.ones((len(schema.segments) if by_segment else 1, len(schema.columns)), bool)
        if columns is not None:
            mask &= columns
        if by_segment:
            segment_columns = [name for name, levels in schema.segment_levels.items() for _ in levels]
            for row, name in enumerate(segment_columns, start=1):
                if name in schema.index:
                    mask[row, schema.index[name]] = False
        self._rows, self._positions = np.nonzero(mask)
        self._segments = [schema.segments[row] for row in self._rows.tolist()]
        self._columns = [schema.columns[position].name for position in self._positions.tolist()]
        self._keys: dict[str, tuple[Key, ...]] = {}

    def __iter__(self) -> Iterator[ProfileCell]:
        indices = zip(self._rows.tolist(), self._positions.tolist(), strict=True)
        return map(ProfileCell, self._segments, self._columns, indices)

    def block(
        self, metric: str, values: Array, sizes: Array, *, p_values: Array | None = None, note: Note | None = None
    ) -> Block:
        """The metric's block, picked from arrays by segment and column. Rows of unselected segments may be absent."""
        if metric not in self._keys:
            self._keys[metric] = tuple(zip(self._segments, self._columns, repeat(metric)))
        selected = self._rows, self._positions
        return Block(
            keys=self._keys[metric],
            values=values[selected],
            sizes=sizes[selected],
            p_values=np.nan if p_values is None else p_values[selected],
            note=note,
        )
