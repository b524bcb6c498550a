"""One table, query or set of files, and its columns."""

from collections.abc import Container, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.core.data.values import is_text, match_names, reads_as_numbers
from driftloop.errors import InputError, nearest
from driftloop.warehouse.connect import is_log_file
from driftloop.warehouse.engines.base import MIXED_TYPES, Engine, TimeExpression
from driftloop.warehouse.masking import mask
from driftloop.warehouse.query import Query


class Table:
    """Anything that can follow FROM. Its columns are learnt from its first rows, on first use."""

    def __init__(
        self, engine: Engine, sql: str, title: str, *, untyped_columns: Container[str] = (), all_text: bool = False
    ) -> None:
        self.engine = engine
        self.sql = sql
        self.title = title  # what messages call it
        self.sensitive: list[str] = []  # the columns that `read` masks
        self._untyped_columns = untyped_columns  # read as text, though they may hold numbers
        self._all_text = all_text  # every column is so, as in a CSV file

    @classmethod
    def at(cls, engine: Engine, monitor: Monitor, location: LocationConfig) -> Self:
        """The query, table or files that a section of the monitor names."""
        if location.query:
            # On its own lines, in case it ends in a comment.
            return cls(engine, f"(\n{location.query.strip().rstrip(';')}\n)", "the query")
        if is_log_file(location):
            pattern = monitor.resolve(location.path or "")
            return cls.of_files(engine, pattern, location.decimal or monitor.source.decimal)
        if not location.table:
            raise InputError(f"{location.path} is a database; add `table` or `query`")
        parts = [engine.quote(part.strip('"')) for part in location.table.split(".")]
        return cls(engine, ".".join(parts), location.table)

    @classmethod
    def of_files(cls, engine: Engine, pattern: Path, decimal: str | None) -> Self:
        """A file, a folder or a glob. `decimal` is a CSV's decimal mark, or None to detect it."""
        # Both import duckdb, which is heavy.
        from driftloop.warehouse.engines.duckdb import DuckDB
        from driftloop.warehouse.files.readers import read_files

        if not isinstance(engine, DuckDB):
            raise InputError(f"the file {pattern} cannot be joined to a database's table; load it there")
        files = read_files(engine, pattern, decimal)
        return cls(engine, files.sql, pattern.name, untyped_columns=files.untyped_columns, all_text=files.all_text)

    @cached_property
    def head(self) -> pa.Table:
        """The first rows."""
        return self.engine.head(self.sql)

    @cached_property
    def names(self) -> list[str]:
        return list(self.head.column_names)

    @cached_property
    def _fields(self) -> dict[str, pa.Field]:
        fields = {field.name: field for field in self.head.schema}
        if len(fields) < len(self.names):
            repeated = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"{self.title} has two columns named {repeated!r}; rename one")
        return fields

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name, which may differ in case or spaces; None if it has none."""
        if name in self._fields:
            return name
        return match_names([name], self.names).get(name)

    def require(self, name: str, setting: str) -> str:
        """As `find`, for a column that must exist. `setting` is the monitor's key that named it."""
        if column := self.find(name):
            return column
        raise InputError(f"{setting} is {name!r}, but {self.title} has no such column. {nearest(name, self.names)}")

    def field(self, column: str) -> pa.Field:
        return self._fields[column]

    def is_untyped(self, column: str) -> bool:
        """Whether the column's type says nothing of its values, so that its text may be numbers."""
        field = self.field(column)
        if pa.types.is_null(field.type):
            return True
        if not is_text(field.type):
            return False
        return self._all_text or column in self._untyped_columns or field.metadata == MIXED_TYPES

    def with_numbers(self, columns: list[str]) -> "Table":
        """This table with those of a CSV's `columns` that hold numbers cast from text, so that SQL can do sums."""
        if not self._all_text:
            return self
        numeric = [self.engine.quote(column) for column in columns if reads_as_numbers(self.head[column])]
        if not numeric:
            return self
        casts = ", ".join(f"TRY_CAST({column} AS DOUBLE) AS {column}" for column in numeric)
        return Table(self.engine, f"(SELECT * REPLACE ({casts}) FROM {self.sql})", self.title, all_text=True)

    def qualify(self, alias: str, column: str) -> str:
        """SQL for the bare column, in a query that calls this table `alias`."""
        return f"{alias}.{self.engine.quote(column)}"

    def select_value(self, alias: str, column: str) -> str:
        """SQL for the column in a form that reaches Arrow as numbers or text."""
        return self.engine.select_value(self.qualify(alias, column), self.field(column))

    def parse_time(self, alias: str, column: str, time_format: str | None) -> TimeExpression:
        """SQL for the column as a time. Raises InputError if it cannot be read as one."""
        sql = self.qualify(alias, column)
        relation = f"{self.sql} AS {alias}"
        head = self.head[column]
        if head.null_count == len(head) and (is_text(head.type) or pa.types.is_null(head.type)):
            # The first rows do not show how its times are written.
            head = self.engine.head(f"(SELECT {sql} FROM {relation} WHERE {sql} IS NOT NULL)").column(0)
        time = self.engine.parse_time(sql, column, head, time_format)
        self.engine.check_times(relation, sql, column, time)
        return time

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        """All its rows, with sensitive columns masked. Columns that it lacks are left out."""
        values = {name: self.select_value("t", column) for name in names if (column := self.find(name))}
        if not values:
            return
        query = Query.select(values, f"{self.sql} AS t")
        for table in query.run(self.engine):
            yield mask(table, self.sensitive)


class TableColumn(NamedTuple):
    """A column of a table, under the table's own spelling of its name."""

    table: Table
    name: str

    @property
    def field(self) -> pa.Field:
        return self.table.field(self.name)

    @property
    def type(self) -> pa.DataType:
        return self.field.type

    @property
    def is_numeric(self) -> bool:
        """Whether the warehouse holds it as numbers."""
        return self.table.engine.is_numeric(self.field)

    @property
    def is_untyped(self) -> bool:
        """Whether its type says nothing of its values, so that its text may be numbers."""
        return self.table.is_untyped(self.name)
