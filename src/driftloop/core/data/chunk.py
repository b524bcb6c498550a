"""Some rows in memory, with each column decoded and sorted at most once however many readers it has."""

import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.arrays import Bools, Floats, Ints

# A chunk holds about this many values, which is what keeps memory flat, within the two limits on its rows.
MAX_VALUES = 8_000_000
_MIN_ROWS, _MAX_ROWS = 4096, 500_000
_MIN_ROWS_FOR_THREADS = 20_000  # below this, starting threads costs more than they save
_THREADS = min(os.cpu_count() or 1, 4)
# NumPy sorts minus infinity first, then finite values, then infinity, then NaN. These find where the last three begin.
_SORTED_PARTS = np.array([-np.finfo(float).max, np.inf, np.nan])

Item = TypeVar("Item")
Result = TypeVar("Result")


class SortedNumbers(NamedTuple):
    """A column's finite values in ascending order, and how many others it has."""

    finite: Floats
    missing: int
    nonfinite: int

    @classmethod
    def of(cls, numbers: Floats) -> "SortedNumbers":
        ordered = np.sort(numbers)
        first_finite, first_infinite, first_nan = ordered.searchsorted(_SORTED_PARTS).tolist()
        return cls(
            finite=ordered[first_finite:first_infinite],
            missing=len(ordered) - first_nan,
            nonfinite=first_finite + first_nan - first_infinite,
        )


class Chunk:
    """An Arrow table whose columns are read as numbers or as levels. A column that it lacks is all missing."""

    def __init__(self, table: pa.Table, weights: Ints | None = None) -> None:
        """`weights` say how many rows each stands for, where a warehouse has grouped them."""
        self.table, self.weights = table, weights
        self.names = set(table.column_names)
        self._cache: dict[Hashable, Any] = {}

    @classmethod
    def empty(cls) -> Self:
        return cls(pa.table({}))

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def where(self, kept: Bools) -> "Chunk":
        """The rows that the mask keeps."""
        return Chunk(self.table.filter(pa.array(kept)), None if self.weights is None else self.weights[kept])

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Compute something of these rows once, and keep it for as long as the chunk lives."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def numbers(self, name: str) -> tuple[Floats, Bools | None]:
        """As `values.numbers`."""
        return self.cached(("numbers", name), lambda: values.numbers(self._column(name)))

    def sorted(self, name: str) -> SortedNumbers:
        return self.cached(("sorted", name), lambda: SortedNumbers.of(self.numbers(name)[0]))

    def levels(self, name: str) -> tuple[Ints, list[str | None]]:
        """As `values.levels`."""
        return self.cached(("levels", name), lambda: values.levels(self._column(name)))

    def _column(self, name: str) -> values.ArrowColumn:
        return self.table[name] if name in self.names else pa.nulls(len(self), pa.float64())

    def map_columns(self, work: Callable[[Item], Result], columns: Sequence[Item]) -> list[Result]:
        """Do the work for each column. NumPy and Arrow release the interpreter lock, so threads pay on long ones."""
        if len(self) < _MIN_ROWS_FOR_THREADS or _THREADS == 1:
            return [work(column) for column in columns]
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(work, columns))


def chunk_rows(columns: int) -> int:
    """How many rows of that many columns make a chunk."""
    return min(max(MAX_VALUES // max(columns, 1), _MIN_ROWS), _MAX_ROWS)
