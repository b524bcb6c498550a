"""Reading the views as users see them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from driftloop.errors import InputError, nearest
from driftloop.store.scope import Scope
from driftloop.store.tables import SCHEMA, Time, metadata

# Each view with the order of its rows.
VIEWS = {
    "windows": ("window_start",),
    "metrics": ("window_start", "segment", "column_name", "metric"),
    "signals": ("window_start", "segment", "column_name", "metric", "rule"),
    "validations": ("window_start", "suite", "expectation", "column_name"),
    "incidents": ("opened_window", "incident_id"),
    "decisions": ("window_start",),
    "retrains": ("window_start",),
}
_TYPES = {column.name: column.type for table in metadata.tables.values() for column in table.c}


class Views(Scope):
    def columns(self, view: str) -> list[str]:
        if view not in VIEWS:
            raise InputError(f"there is no view {view!r}. {nearest(view, VIEWS)}")
        with self.database.transaction(writes=False) as connection:
            schema = None if self.database.is_sqlite else SCHEMA
            return [column["name"] for column in sa.inspect(connection).get_columns(f"v_{view}", schema)]

    def rows(self, view: str, since: datetime | None = None) -> Iterator[dict[str, Any]]:
        names = self.columns(view)
        table = sa.Table(
            f"v_{view}", sa.MetaData(), *(sa.Column(n, Time if n.endswith("_at") else _TYPES.get(n)) for n in names)
        )
        # Bytewise, so that Postgres and SQLite agree.
        order = [
            table.c[name].collate("C")
            if isinstance(_TYPES[name], sa.Text) and not self.database.is_sqlite
            else table.c[name]
            for name in VIEWS[view]
        ]
        query = self.select(table).order_by(*order)
        if since:
            query = query.where(order[0] >= since)
        with self.database.transaction(writes=False) as connection:
            for row in connection.execute(query.execution_options(yield_per=5000)):
                yield dict(zip(names, row, strict=True))
