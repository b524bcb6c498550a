"""A bounded uniform sample of rows: those whose hash is smallest, so that it merges and ignores row order."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.arrays import Array

SAMPLE_ROWS = 2_048  # of a window
_REFERENCE_CELLS = 4_000_000
_HASHED_COLUMNS = 8


def sample_rows(width: int) -> int:
    """How many to keep of a reference with that many columns."""
    return min(max(_REFERENCE_CELLS // width, 2_000), 100_000)


@dataclass(frozen=True)
class Sample:
    rows: pa.Table
    keys: Array
    size: int

    @classmethod
    def of(cls, table: pa.Table, size: int, by: Sequence[str]) -> Self:
        return cls(table, _keys(table, by), size)._smallest()

    def merge(self, other: Self) -> Self:
        return type(self)(values.concat([self.rows, other.rows]), np.r_[self.keys, other.keys], self.size)._smallest()

    def _smallest(self) -> Self:
        keep = np.arange(len(self.keys))
        if len(keep) > self.size:
            keep = np.argpartition(self.keys, self.size)[: self.size]
        keep = keep[np.argsort(self.keys[keep])]
        return type(self)(self.rows.take(keep), self.keys[keep], self.size)


def _keys(table: pa.Table, by: Sequence[str]) -> Array:
    keys = np.zeros(table.num_rows, np.uint64)
    present = set(table.column_names)
    for name in [name for name in by if name in present][:_HASHED_COLUMNS]:
        keys = _mix(keys + _bits(table[name]))
    ordered = np.sort(keys)
    if (ordered[1:] == ordered[:-1]).any():
        # Rows that hash alike must not enter or leave the sample as a block.
        order = np.argsort(keys, kind="stable")
        occurrence = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
        keys[order] = _mix(ordered + occurrence.astype(np.uint64))
        return keys
    return _mix(keys)


def _bits(column: pa.ChunkedArray) -> Array:
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.int64()).fill_null(0).to_numpy().view(np.uint64)
    if values.is_number(column.type):
        return np.nan_to_num(values.numbers(column)[0]).view(np.uint64)
    codes, names = values.levels(column)
    return np.array([zlib.crc32((name or "").encode()) for name in names], np.uint64)[codes]


def _mix(keys: Array) -> Array:
    """The SplitMix64 finaliser (Steele, Lea and Flood, 2014)."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
