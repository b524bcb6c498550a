"""Some rows, with each column decoded and sorted at most once however many readers it has."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.arrays import Bools, Floats, Ints
from driftloop.core.profiling.quantiles import QuantileSketch

MAX_CELLS = 8_000_000
_THREADED_FROM = 20_000
_ENDS = np.array([-np.finfo(float).max, np.inf, np.nan])
_THREADS = min(os.cpu_count() or 1, 4)

Item = TypeVar("Item")
Result = TypeVar("Result")


class Sorted(NamedTuple):
    finite: Floats
    missing: int
    nonfinite: int

    @classmethod
    def of(cls, numbers: Floats) -> "Sorted":
        ordered = np.sort(numbers)
        first, end, known = ordered.searchsorted(_ENDS).tolist()
        return cls(ordered[first:end], len(ordered) - known, first + known - end)


class Chunk:
    def __init__(self, table: pa.Table, weights: Ints | None = None) -> None:
        """`weights` say how many rows each stands for, where a warehouse has grouped them."""
        self.table, self.weights = table, weights
        self.names = set(table.column_names)
        self.bins: dict[str, tuple[object, Ints]] = {}  # by column: whose bins they are, and each row's
        self._numbers: dict[str, tuple[Floats, Bools | None]] = {}
        self._sorted: dict[str, Sorted] = {}
        self._sketches: dict[str, QuantileSketch] = {}
        self._levels: dict[str, tuple[Ints, list[str | None]]] = {}

    @classmethod
    def empty(cls) -> "Chunk":
        return cls(pa.table({}))

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def numbers(self, name: str) -> tuple[Floats, Bools | None]:
        if name not in self._numbers:
            self._numbers[name] = values.numbers(self._column(name))
        return self._numbers[name]

    def sorted(self, name: str) -> Sorted:
        if name not in self._sorted:
            self._sorted[name] = Sorted.of(self.numbers(name)[0])
        return self._sorted[name]

    def sketch(self, name: str) -> QuantileSketch:
        if name not in self._sketches:
            self._sketches[name] = QuantileSketch.of_sorted(self.sorted(name).finite)
        return self._sketches[name]

    def levels(self, name: str) -> tuple[Ints, list[str | None]]:
        if name not in self._levels:
            self._levels[name] = values.levels(self._column(name))
        return self._levels[name]

    def _column(self, name: str) -> values.Column:
        return self.table[name] if name in self.names else pa.nulls(len(self), pa.float64())

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Map over columns. NumPy and Arrow release the interpreter lock, so threads pay on long columns."""
        if len(self) < _THREADED_FROM or _THREADS == 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(work, items))


def chunk_rows(columns: int) -> int:
    return min(max(MAX_CELLS // max(columns, 1), 4096), 500_000)
