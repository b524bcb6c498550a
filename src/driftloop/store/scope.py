"""One monitor's part of the database."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from driftloop.store.database import Database


class Scope:
    def __init__(self, database: Database, monitor: str) -> None:
        self.database, self.monitor = database, monitor

    def select(self, table: sa.Table, *columns: Any) -> sa.Select[*tuple[Any, ...]]:
        """Columns by name or as expressions; none means all."""
        chosen = [table.c[column] if isinstance(column, str) else column for column in columns]
        return sa.select(*(chosen or [table])).where(table.c.monitor == self.monitor)

    def one(self, query: sa.Select[*tuple[Any, ...]]) -> Any:
        return next(iter(self.database.read(query.limit(1))), None)

    def update(self, table: sa.Table, window_start: datetime | None = None) -> sa.Update:
        return table.update().where(self._rows(table, window_start))

    def delete(self, table: sa.Table, window_start: datetime | None = None) -> sa.Delete:
        return table.delete().where(self._rows(table, window_start))

    def _rows(self, table: sa.Table, window_start: datetime | None) -> sa.ColumnElement[bool]:
        ours = table.c.monitor == self.monitor
        return ours if window_start is None else ours & (table.c.window_start == window_start)
