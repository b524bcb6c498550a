"""The base class of the repositories."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from driftloop.store.database import Database, Query

Record = TypeVar("Record")
# How many windows' blobs one query reads. More means fewer queries, and more memory.
_WINDOWS_PER_PAGE = 100


def pages(starts: Sequence[datetime]) -> Iterator[Sequence[datetime]]:
    """Split windows' starts into lists that are short enough for one query."""
    for first in range(0, len(starts), _WINDOWS_PER_PAGE):
        yield starts[first : first + _WINDOWS_PER_PAGE]


class Repository:
    """Builds and runs statements that touch only one monitor's rows."""

    def __init__(self, database: Database, monitor: str) -> None:
        self.database = database
        self.monitor = monitor

    def select(self, table: sa.Table, *columns: str | sa.ColumnElement[Any]) -> Query:
        """A query for these columns, given by name or as expressions, or else for all the table's."""
        selected = [table.c[column] if isinstance(column, str) else column for column in columns]
        query = sa.select(*selected) if selected else sa.select(table)
        return query.where(table.c.monitor == self.monitor)

    def update(self, table: sa.Table, window_start: datetime | None = None) -> sa.Update:
        """An update of the monitor's rows, or of one window's."""
        return table.update().where(self._own_rows(table, window_start))

    def delete(self, table: sa.Table, window_start: datetime | None = None) -> sa.Delete:
        """A deletion of the monitor's rows, or of one window's."""
        return table.delete().where(self._own_rows(table, window_start))

    def execute(self, *statements: sa.Executable) -> None:
        """Run the statements in one transaction."""
        with self.database.transaction() as connection:
            for statement in statements:
                connection.execute(statement)

    def fetch_all(self, query: Query, record: Callable[..., Record]) -> list[Record]:
        """Each row as a record, whose fields are named like the query's columns."""
        return [record(**row._asdict()) for row in self.database.read(query)]

    def fetch_first(self, query: Query, record: Callable[..., Record]) -> Record | None:
        """The first row as a record, or None if there are no rows."""
        records = self.fetch_all(query.limit(1), record)
        return records[0] if records else None

    def fetch_value(self, query: Query) -> Any:
        """The first column of the first row, or None if there are no rows."""
        rows = self.database.read(query.limit(1))
        return rows[0][0] if rows else None

    def window_key(self, window_start: datetime) -> dict[str, object]:
        """The columns that tie a new row to its window."""
        return {"monitor": self.monitor, "window_start": window_start}

    def _own_rows(self, table: sa.Table, window_start: datetime | None) -> sa.ColumnElement[bool]:
        of_monitor = table.c.monitor == self.monitor
        if window_start is None:
            return of_monitor
        return of_monitor & (table.c.window_start == window_start)
