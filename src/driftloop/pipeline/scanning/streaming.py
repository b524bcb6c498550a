"""Cuts a stream of Arrow tables, in any order and of any sizes, into chunks of bounded size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrays import Ints
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk, chunk_rows
from driftloop.core.data.system_columns import DELIVERY, TIME
from driftloop.core.data.values import concat
from driftloop.core.data.windows import Window, micros
from driftloop.core.profiling.columns.base import ColumnScan
from driftloop.core.profiling.schema import scan_chunk

_LAST_CHUNK_STRETCH = 1.5  # the last chunk may be this many times the size, which saves a small one after it


class _WindowBuffers:
    """Rows that wait until their window has enough for a chunk. Windows are known by their index."""

    def __init__(self) -> None:
        self._tables: dict[int, list[pa.Table]] = defaultdict(list)
        self.sizes: dict[int, int] = defaultdict(int)

    def add(self, window: int, table: pa.Table) -> None:
        self._tables[window].append(table)
        self.sizes[window] += table.num_rows

    def take(self, window: int, rows: int) -> Chunk:
        """Remove the window's first rows."""
        table = concat(self._tables.pop(window))
        del self.sizes[window]
        if table.num_rows > rows:
            self.add(window, table.slice(rows))
        return Chunk(table.slice(0, rows))

    def flush(self, windows: Iterable[int]) -> Iterator[tuple[int, Chunk]]:
        """Remove all these windows' rows."""
        for window in list(windows):
            yield window, self.take(window, self.sizes[window])


def by_window(tables: Iterable[pa.Table], windows: list[Window]) -> Iterator[tuple[int, Chunk]]:
    """Chunks that each lie in one window, with its index. Windows need not be adjacent; rows in none are dropped.

    For rows in time order the cuts do not depend on the tables' sizes, so a catch-up measures as a live run would.
    """
    edges = np.array([micros(moment) for window in windows for moment in window])
    buffers = _WindowBuffers()
    for table in tables:
        full_size = chunk_rows(table.num_columns) // 2  # as much again may be held for other windows
        pieces = _split_by_window(table, edges)
        for window, piece in pieces.items():
            buffers.add(window, piece)
            while buffers.sizes.get(window, 0) >= full_size:
                yield window, buffers.take(window, full_size)
        if sum(buffers.sizes.values()) > 2 * full_size:
            # Windows that got no rows this time are probably complete. Flush only those, if that frees enough.
            idle = [window for window in buffers.sizes if window not in pieces]
            frees_enough = sum(buffers.sizes[window] for window in idle) > full_size / 2
            yield from buffers.flush(idle if frees_enough else buffers.sizes)
    yield from buffers.flush(buffers.sizes)


def _split_by_window(table: pa.Table, edges: Ints) -> dict[int, pa.Table]:
    """The table's rows by window. `edges` are each window's start and end, in turn."""
    edges_passed = np.searchsorted(edges, table[TIME].to_numpy(), "right")
    if (edges_passed[1:] < edges_passed[:-1]).any():
        order = np.argsort(edges_passed, kind="stable")
        table, edges_passed = table.take(order), edges_passed[order]
    runs = np.unique(edges_passed, return_index=True, return_counts=True)
    pieces = {}
    for passed, first_row, rows in np.transpose(runs).tolist():
        window, is_inside = divmod(passed, 2)  # a row inside a window has passed its start, but not its end
        if is_inside:
            pieces[window] = table.slice(first_row, rows)
    return pieces


def rechunk(tables: Iterable[pa.Table]) -> Iterator[Chunk]:
    """Chunks of full size, whatever their windows. None is empty."""
    buffered: list[pa.Table] = []
    for table in tables:
        buffered.append(table)
        full_size = chunk_rows(table.num_columns)
        while sum(part.num_rows for part in buffered) >= _LAST_CHUNK_STRETCH * full_size:
            joined = concat(buffered)
            buffered = [joined.slice(full_size)]
            yield Chunk(joined.slice(0, full_size))
    if any(part.num_rows for part in buffered):
        yield Chunk(concat(buffered))


def peek(chunks: Iterator[Chunk]) -> tuple[Chunk | None, Iterator[Chunk]]:
    """The first chunk, if there is one, and all the chunks with that one still among them."""
    first = next(chunks, None)
    return first, chunks if first is None else chain([first], chunks)


def scan_chunks(scans: Sequence[ColumnScan], chunks: Iterable[Chunk]) -> int:
    """The first pass over a reference: show every chunk to every column's scan. Returns the number of rows."""
    rows = 0
    for chunk in chunks:
        scan_chunk(scans, chunk)
        rows += len(chunk)
    return rows


def distinct_rows(chunk: Chunk) -> Chunk:
    """Each log row once, however many times its label was delivered."""
    if DELIVERY not in chunk.names:
        return chunk
    is_original = Arrivals.of(chunk).original
    return chunk if is_original.all() else chunk.where(is_original)
