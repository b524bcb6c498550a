"""One table, query or set of files, and its columns."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.core.data.values import is_text, match_names, reads_as_numbers
from driftloop.errors import InputError
from driftloop.warehouse.connect import is_log_file
from driftloop.warehouse.engines.base import MIXED, Engine, Stamp
from driftloop.warehouse.masking import mask


class Table:
    def __init__(self, engine: Engine, sql: str, title: str, untyped: frozenset[str] | None = frozenset()) -> None:
        self.engine, self.sql, self.title, self._untyped = engine, sql, title, untyped
        self.sensitive: list[str] = []

    @classmethod
    def at(cls, engine: Engine, monitor: Monitor, location: LocationConfig) -> "Table":
        if location.query:
            # On its own lines, in case it ends in a comment.
            return cls(engine, f"(\n{location.query.strip().rstrip(';')}\n)", "the query")
        if location.table and not is_log_file(location):
            return cls(
                engine, ".".join(engine.quote(part.strip('"')) for part in location.table.split(".")), location.table
            )
        if not is_log_file(location):
            raise InputError(f"{location.path} is a database; add `table` or `query`")
        return cls.of_files(engine, monitor.resolve(location.path or ""), location.decimal or monitor.source.decimal)

    @classmethod
    def of_files(cls, engine: Engine, pattern: Path, decimal: str | None) -> "Table":
        from driftloop.warehouse.engines.duckdb import DuckDB
        from driftloop.warehouse.files import readers

        if not isinstance(engine, DuckDB):
            raise InputError(f"the file {pattern} cannot be joined to a database's table; load it there")
        found = readers.relation(engine, pattern, decimal)
        return cls(engine, found.sql, pattern.name, found.untyped)

    @cached_property
    def head(self) -> pa.Table:
        return self.engine.head(self.sql)

    @cached_property
    def names(self) -> list[str]:
        return list(self.head.column_names)

    @cached_property
    def _fields(self) -> dict[str, pa.Field]:
        if len(set(self.names)) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"{self.title} has two columns named {twice!r}; rename one")
        return {field.name: field for field in self.head.schema}

    def find(self, name: str) -> str | None:
        return name if name in self._fields else match_names([name], self.names).get(name)

    def field(self, column: str) -> pa.Field:
        return self._fields[column]

    def is_untyped(self, column: str) -> bool:
        """Might its text be numbers?"""
        field = self.field(column)
        loose = self._untyped is None or column in self._untyped or field.metadata == MIXED
        return bool(pa.types.is_null(field.type) or (is_text(field.type) and loose))

    def with_numbers(self, columns: list[str]) -> "Table":
        """A CSV is read as text, which SQL cannot do sums on."""
        numeric = [name for name in columns if self._untyped is None and reads_as_numbers(self.head[name])]
        casts = ", ".join(f"TRY_CAST({name} AS DOUBLE) AS {name}" for name in map(self.engine.quote, numeric))
        return Table(self.engine, f"(SELECT * REPLACE ({casts}) FROM {self.sql})", self.title, None) if casts else self

    def value(self, alias: str, column: str) -> str:
        return self.engine.value(f"{alias}.{self.engine.quote(column)}", self.field(column))

    def stamp(self, alias: str, column: str, spelling: str | None) -> Stamp:
        raw, head = f"{alias}.{self.engine.quote(column)}", self.head[column]
        if head.null_count == len(head) and (is_text(head.type) or pa.types.is_null(head.type)):
            filled = f"(SELECT {raw} FROM {self.sql} AS {alias} WHERE {raw} IS NOT NULL)"
            head = self.engine.head(filled).column(0)
        stamp = self.engine.stamp(raw, column, head, spelling)
        self.engine.check_times(f"{self.sql} AS {alias}", raw, stamp, column)
        return stamp

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        """All its rows. Columns that it lacks are left out."""
        found = {name: column for name in names if (column := self.find(name))}
        values = ", ".join(f"{self.value('t', column)} AS c{index}" for index, column in enumerate(found.values()))
        for batch in self.engine.stream(f"SELECT {values} FROM {self.sql} AS t") if found else ():
            yield mask(pa.Table.from_batches([batch]).rename_columns(list(found)), self.sensitive)
