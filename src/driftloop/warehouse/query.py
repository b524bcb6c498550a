"""A SELECT statement together with the names of its columns."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import pyarrow as pa

from driftloop.warehouse.engines.base import Engine


class Query(NamedTuple):
    """A statement, and what each column of its result is called.

    In the SQL the columns are c0, c1 and so on, since warehouses differ in which names they allow and in their case.
    """

    sql: str
    columns: list[str]

    @classmethod
    def select(cls, values: dict[str, str], from_clause: str) -> Self:
        """Select `values`, which maps each column's name to its SQL."""
        selected = ", ".join(f"{sql} AS c{index}" for index, sql in enumerate(values.values()))
        return cls(f"SELECT {selected} FROM {from_clause}", list(values))

    @property
    def aliases(self) -> dict[str, str]:
        """What an outer query must call each column."""
        return {name: f"c{index}" for index, name in enumerate(self.columns)}

    def run(self, engine: Engine) -> Iterator[pa.Table]:
        """The result in batches, with the columns under their own names."""
        for batch in engine.stream(self.sql):
            yield pa.Table.from_batches([batch]).rename_columns(self.columns)
