"""A bounded uniform sample of rows that come a chunk at a time."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.arrays import Array, Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk

SAMPLE_ROWS = 2_048  # of a window

# A reference's sample holds about this many values, within the two limits on its rows.
_REFERENCE_VALUES = 4_000_000
_MIN_REFERENCE_ROWS, _MAX_REFERENCE_ROWS = 2_000, 100_000
_HASHED_COLUMNS = 8  # enough to tell rows apart; each costs a pass over the chunk
_COUNTED_HASHES = 1_024  # the share of copies is then right to about 2 points


def reference_sample_rows(columns: int) -> int:
    """How many rows to keep of a reference with that many columns."""
    return min(max(_REFERENCE_VALUES // columns, _MIN_REFERENCE_ROWS), _MAX_REFERENCE_ROWS)


class Sampler:
    """Keeps the `size` rows whose hash is smallest (bottom-k sampling), in the order of their hashes.

    The sample does not depend on the order in which rows come, so a rerun takes the same one.
    """

    def __init__(self, size: int, hashed_columns: Sequence[str]) -> None:
        self._size, self._hashed_columns = size, hashed_columns
        self._hashes: Array | None = None
        self.rows = pa.table({})
        # Copies seldom meet in the sample, so they are counted apart: all the rows that have the smallest hashes.
        self._counted_hashes: Array = np.empty(0, np.uint64)
        self._counts: Array = np.empty(0)

    def add(self, table: pa.Table) -> None:
        """Offer more rows."""
        hashes = _row_hashes(table, self._hashed_columns)
        ordered = np.sort(hashes)
        self._count_copies(ordered)
        rows, hashes = self._smallest(table, _number_repeats(hashes, ordered))
        if self._hashes is not None:
            rows, hashes = self._smallest(values.concat([self.rows, rows]), np.concatenate([self._hashes, hashes]))
        self.rows, self._hashes = rows, hashes

    def passing(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Sample the chunks on their way to another reader."""
        for chunk in chunks:
            self.add(chunk.table)
            yield chunk

    @property
    def repeated_share(self) -> float:
        """About what share of all the rows have a copy, as far as the hashed columns show."""
        return float(ratio(self._counts[self._counts > 1].sum(), self._counts.sum()))

    def _count_copies(self, ordered: Array) -> None:
        is_first = np.ones(len(ordered), bool)
        is_first[1:] = ordered[1:] != ordered[:-1]
        bounds = np.append(np.flatnonzero(is_first), len(ordered))[: _COUNTED_HASHES + 1]
        hashes, groups = np.unique(np.concatenate([self._counted_hashes, ordered[bounds[:-1]]]), return_inverse=True)
        counts = np.bincount(groups, np.concatenate([self._counts, np.diff(bounds)]))
        self._counted_hashes, self._counts = hashes[:_COUNTED_HASHES], counts[:_COUNTED_HASHES]

    def _smallest(self, table: pa.Table, hashes: Array) -> tuple[pa.Table, Array]:
        kept = np.arange(len(hashes))
        if len(kept) > self._size:
            kept = np.argpartition(hashes, self._size)[: self._size]
        kept = kept[np.argsort(hashes[kept])]
        return table.take(kept), hashes[kept]


def _row_hashes(table: pa.Table, columns: Sequence[str]) -> Array:
    """A 64-bit hash of each row's values in the first few of those columns that the table has."""
    hashes = np.zeros(table.num_rows, np.uint64)
    present = set(table.column_names)
    for name in [name for name in columns if name in present][:_HASHED_COLUMNS]:
        hashes = _mix(hashes + _as_bits(table[name]))
    return hashes


def _number_repeats(hashes: Array, ordered: Array) -> Array:
    """Hashes that all differ, so that rows which hash alike do not enter or leave the sample as a block."""
    if not (ordered[1:] == ordered[:-1]).any():
        return _mix(hashes)
    repeat_number = np.arange(len(hashes)) - np.searchsorted(ordered, ordered)
    hashes[np.argsort(hashes, kind="stable")] = _mix(ordered + repeat_number.astype(np.uint64))
    return hashes


def count_occurrences(columns: Floats) -> Ints:
    """Of a matrix with a row for each column of a table: how often each of the table's rows occurs.

    The count stands at its first occurrence, and 0 at the others.
    """
    bits = np.where(np.isnan(columns), np.inf, columns).view(np.uint64)
    odd_factors = _mix(np.arange(len(columns), dtype=np.uint64)) | np.uint64(1)
    # A round number's low bits are all 0, and a product would carry its high ones out of the word.
    hashes = odd_factors @ (bits ^ (bits >> np.uint64(32)))
    _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
    occurrences = np.zeros(len(hashes), np.int64)
    occurrences[firsts] = counts
    return occurrences


def _as_bits(column: pa.ChunkedArray) -> Array:
    """Each value as an unsigned 64-bit integer."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.int64()).fill_null(0).to_numpy().view(np.uint64)
    if values.is_number(column.type):
        return np.nan_to_num(values.numbers(column)[0]).view(np.uint64)
    codes, levels = values.levels(column)
    return np.array([zlib.crc32((level or "").encode()) for level in levels], np.uint64)[codes]


def _mix(hashes: Array) -> Array:
    """The SplitMix64 finaliser (Steele, Lea and Flood, 2014)."""
    hashes = hashes + np.uint64(0x9E3779B97F4A7C15)
    hashes = (hashes ^ (hashes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ (hashes >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return hashes ^ (hashes >> np.uint64(31))
