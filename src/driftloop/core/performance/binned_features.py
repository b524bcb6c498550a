"""Features as bin numbers, which is how calibration models and slices read them."""

from typing import Self

import numpy as np

from driftloop.core.data.arrays import Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.schema import ProfileSchema

_MAX_BINS = 50  # later bins share the last, which bounds the coefficients that a many-levelled feature takes
# Binning a copy of a few rows beats binning a whole chunk, if the chunk is long and they are a small part of it.
_LONG_CHUNK = 20_000
_SMALL_PART = 0.25


class BinnedFeatures:
    """A chunk's features, in the bins that the schema froze. A missing value has a bin of its own."""

    def __init__(self, schema: ProfileSchema, chunk: Chunk) -> None:
        self._schema = schema
        self._chunk = chunk

    @property
    def names(self) -> list[str]:
        """The features, but for those that only move with the calendar, which soon leave the reference's range."""
        return [column.name for column in self._schema.columns if column.can_drift]

    def in_bins_of(self, schema: ProfileSchema) -> Self:
        """The same rows, in another schema's bins."""
        return type(self)(schema, self._chunk)

    def width(self, name: str) -> int:
        """How many bins a feature has."""
        return min(self._column(name).width + 1, _MAX_BINS)

    def bins(self, name: str) -> Ints:
        """Each row's bin."""
        return np.minimum(self._column(name).bin_rows(self._chunk), self.width(name) - 1)

    def bins_of_rows(self, name: str, rows: Ints) -> Ints:
        """The bins of only these rows."""
        chunk, column = self._chunk, self._column(name)
        if len(chunk) > _LONG_CHUNK and len(rows) < _SMALL_PART * len(chunk) and name in chunk.names:
            bins = column.bin_rows(Chunk(chunk.table.select([name]).take(rows)))
        else:
            bins = column.bin_rows(chunk)[rows]
        return np.minimum(bins, self.width(name) - 1)

    def _column(self, name: str) -> Column:
        return self._schema.columns[self._schema.index[name]]
