"""One stream of rows, in any order, cut into chunks that each lie in one window."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk, chunk_rows
from driftloop.core.data.system_columns import DELIVERY, TIME
from driftloop.core.data.values import concat
from driftloop.core.data.windows import Window, micros


def by_window(tables: Iterable[pa.Table], windows: list[Window]) -> Iterator[tuple[int, Chunk]]:
    """Each chunk with its window's index. Windows need not be adjacent; rows in none are dropped.

    For rows in time order the cuts do not depend on the batches, so a catch-up measures as a live run would.
    """
    edges = np.array([micros(moment) for window in windows for moment in window])
    held: dict[int, list[pa.Table]] = defaultdict(list)
    sizes: dict[int, int] = defaultdict(int)

    def release(index: int, rows: int) -> tuple[int, Chunk]:
        table = concat(held.pop(index))
        sizes[index] -= rows
        if sizes[index]:
            held[index].append(table.slice(rows))
        return index, Chunk(table.slice(0, rows))

    for table in tables:
        most = chunk_rows(table.num_columns) // 2  # as much again may be held for other windows
        pieces = dict(_split(table, np.searchsorted(edges, table[TIME].to_numpy(), "right")))
        for index, piece in pieces.items():
            held[index].append(piece)
            sizes[index] += piece.num_rows
            while sizes[index] >= most:
                yield release(index, most)
        if sum(sizes.values()) > 2 * most:
            idle = [index for index in held if index not in pieces]
            for index in idle if sum(sizes[index] for index in idle) > most / 2 else list(held):
                yield release(index, sizes[index])
    for index in list(held):
        yield release(index, sizes[index])


def _split(table: pa.Table, slots: np.ndarray) -> Iterator[tuple[int, pa.Table]]:
    """Odd slots are inside a window."""
    if (slots[1:] < slots[:-1]).any():
        order = np.argsort(slots, kind="stable")
        table, slots = table.take(order), slots[order]
    found, starts, counts = np.unique(slots, return_index=True, return_counts=True)
    for slot, start, count in zip(found.tolist(), starts.tolist(), counts.tolist(), strict=True):
        if slot % 2:
            yield slot // 2, table.slice(start, count)


def rechunk(tables: Iterable[pa.Table]) -> Iterator[Chunk]:
    """Chunks of full size, whatever their windows. The last may be half as large again, to save a small one."""
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        most = chunk_rows(table.num_columns)
        while sum(part.num_rows for part in held) >= 1.5 * most:
            whole = concat(held)
            held = [whole.slice(most)]
            yield Chunk(whole.slice(0, most))
    if any(part.num_rows for part in held):
        yield Chunk(concat(held))


def originals(chunk: Chunk) -> Chunk:
    """Each log row once, however many times its label was delivered."""
    if DELIVERY not in chunk.names or (once := Arrivals.of(chunk).original).all():
        return chunk
    return Chunk(chunk.table.filter(pa.array(once)))
