"""Reading the views as users see them."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from driftloop.errors import InputError, nearest
from driftloop.store.database import Database
from driftloop.store.scope import Scope
from driftloop.store.tables import SCHEMA, Time, metadata

# Each view with the order of its rows.
VIEWS = {
    "fleet": ("monitor",),
    "windows": ("window_start",),
    "metrics": ("window_start", "segment", "column_name", "metric"),
    "signals": ("window_start", "segment", "column_name", "metric", "rule"),
    "validations": ("window_start", "suite", "expectation", "column_name"),
    "incidents": ("opened_window", "incident_id"),
    "decisions": ("window_start",),
    "retrains": ("window_start",),
}
_TYPES: dict[str, Any] = {column.name: column.type for table in metadata.tables.values() for column in table.c}
_TYPES |= dict.fromkeys(("acknowledged_at", "accepted_at", "last_window_end", "last_retrain_window"), Time)


@lru_cache(maxsize=len(VIEWS))
def _view(database: Database, view: str) -> sa.Table:
    if view not in VIEWS:
        raise InputError(f"there is no view {view!r}. {nearest(view, VIEWS)}")
    with database.transaction(writes=False) as connection:
        schema = "" if database.is_sqlite else f"{SCHEMA}."
        names = connection.exec_driver_sql(f"SELECT * FROM {schema}v_{view} LIMIT 0").keys()
    return sa.Table(f"v_{view}", sa.MetaData(), *(sa.Column(name, _TYPES.get(name)) for name in names))


class Views(Scope):
    def columns(self, view: str) -> list[str]:
        return list(_view(self.database, view).c.keys())

    def rows(self, view: str, since: datetime | None = None) -> Iterator[dict[str, Any]]:
        names, table = self.columns(view), _view(self.database, view)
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


def grant(database: Database, role: str) -> None:
    """Let a role read the views, and nothing under them. It is made, without a login, if it does not exist."""
    if database.is_sqlite:
        raise InputError("SQLite has no roles; set DRIFTLOOP_STORE_URL to the PostgreSQL store")
    with database.transaction() as connection:
        name = connection.dialect.identifier_preparer.quote_identifier(role)
        if not connection.scalar(sa.text("SELECT 1 FROM pg_roles WHERE rolname = :role"), {"role": role}):
            connection.exec_driver_sql(f"CREATE ROLE {name} NOLOGIN")
        views = ", ".join(f"{SCHEMA}.v_{view}" for view in VIEWS)
        connection.exec_driver_sql(f"GRANT USAGE ON SCHEMA {SCHEMA} TO {name}; GRANT SELECT ON {views} TO {name}")
