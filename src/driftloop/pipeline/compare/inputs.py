"""The tables that `compare` takes: a file, or a pandas, Polars or Arrow table."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from driftloop.core.data import values
from driftloop.errors import InputError


class InputTable(Protocol):
    """The part of a warehouse's `Table` that a comparison needs."""

    @property
    def names(self) -> list[str]: ...

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        """The columns, under the names given. Those that it lacks are left out."""

    def is_untyped(self, name: str, /) -> bool:
        """Might the column's text be numbers?"""


class MemoryTable:
    """A pandas, Polars or Arrow table as an `InputTable`. `title` says which side it is, for messages."""

    def __init__(self, data: Any, title: str) -> None:
        self._mixed_columns: set[str] = set()  # those that mix numbers with text
        self._table = self._from_pandas(data) if isinstance(data, pd.DataFrame) else _to_arrow(data, title)
        self.names: list[str] = self._table.column_names
        for name, count in Counter(self.names).items():
            if count > 1:
                raise InputError(f"{title} has two columns named {name!r}; rename one")

    def _from_pandas(self, frame: pd.DataFrame) -> pa.Table:
        arrays = []
        for name, column in frame.items():
            if column.dtype == "float64":
                arrays.append(pa.array(column.to_numpy()))  # with no copy: NaN counts as missing without a mask
                continue
            try:
                arrays.append(pa.array(column, from_pandas=True))
            except (pa.ArrowException, OverflowError):
                arrays.append(pa.array(column.astype("str"), from_pandas=True))
                self._mixed_columns.add(str(name))
        return pa.table(arrays, names=[str(name) for name in frame.columns])

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        own_names = values.match_names(names, self.names)
        yield self._table.select(list(own_names.values())).rename_columns(list(own_names))

    def is_untyped(self, name: str) -> bool:
        return name in self._mixed_columns


def _to_arrow(data: Any, title: str) -> pa.Table:
    try:
        return pa.table(data)
    except (TypeError, ValueError):
        kind = type(data).__name__
        raise InputError(f"{title} is a {kind}; give a pandas, Polars or Arrow table, or a path") from None


@contextmanager
def open_input(data: Any, title: str, decimal: str | None) -> Iterator[InputTable]:
    """`decimal` is the decimal mark of a CSV file."""
    if not isinstance(data, str | PathLike):
        yield MemoryTable(data, title)
        return
    # These load DuckDB, which tables in memory do not need.
    from driftloop.warehouse.engines.duckdb import DuckDB
    from driftloop.warehouse.table import Table

    with closing(DuckDB(None, "UTC")) as engine:
        yield Table.of_files(engine, Path(data), decimal)
