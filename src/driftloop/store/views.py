"""Reads the views as users see them, and grants access to them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from driftloop.errors import InputError, nearest
from driftloop.store.database import Database
from driftloop.store.records import FleetRecord
from driftloop.store.repository import Repository
from driftloop.store.tables import SCHEMA, Time, metadata

# Each view's name without its `v_`, and the columns by which its rows are ordered.
VIEWS = {
    "fleet": ("monitor",),
    "windows": ("window_start",),
    "metrics": ("window_start", "segment", "column_name", "metric"),
    "signals": ("window_start", "segment", "column_name", "metric", "rule"),
    "validations": ("window_start", "suite", "expectation", "column_name"),
    "suite_results": ("window_start", "column_name", "expectation"),
    "incidents": ("opened_window", "incident_id"),
    "events": ("incident_id", "sequence"),
    "decisions": ("window_start",),
    "retrains": ("window_start",),
}
# A view's column has the type of the tables' column of the same name, apart from these, which are renamed.
_RENAMED_TIMES = ("at", "acknowledged_at", "accepted_at", "last_window_end", "last_retrain_window")
_COLUMN_TYPES = {column.name: column.type for table in metadata.tables.values() for column in table.c}
_COLUMN_TYPES |= dict.fromkeys(_RENAMED_TIMES, Time())
_ROWS_PER_FETCH = 5000


class Views(Repository):
    """Reads a monitor's rows of any view, for export."""

    def columns(self, view: str) -> list[str]:
        return list(view_table(self.database, view).c.keys())

    def rows(self, view: str) -> Iterator[dict[str, Any]]:
        """Stream a view's rows in order."""
        table = view_table(self.database, view)
        query = self.select(table).order_by(*row_order(self.database, view))
        names = self.columns(view)
        with self.database.transaction(writes=False) as connection:
            for row in connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH)):
                yield dict(zip(names, row, strict=True))

    def fleet_record(self) -> FleetRecord:
        """The monitor's row of v_fleet. The monitor must have run."""
        (row,) = self.rows("fleet")
        return FleetRecord(**row)


@lru_cache(maxsize=len(VIEWS))
def view_table(database: Database, view: str) -> sa.Table:
    """A view as a table to select from, with the columns that the migrations gave it."""
    if view not in VIEWS:
        raise InputError(f"there is no view {view!r}. {nearest(view, VIEWS)}")
    prefix = "" if database.is_sqlite else f"{SCHEMA}."
    with database.transaction(writes=False) as connection:
        names = connection.exec_driver_sql(f"SELECT * FROM {prefix}v_{view} LIMIT 0").keys()
    return sa.Table(f"v_{view}", sa.MetaData(), *(sa.Column(name, _COLUMN_TYPES.get(name)) for name in names))


def row_order(database: Database, view: str) -> list[sa.ColumnElement[Any]]:
    """What to order a view's rows by. Postgres is made to sort text by its bytes, as SQLite does."""
    table = view_table(database, view)
    columns: list[sa.ColumnElement[Any]] = [table.c[name] for name in VIEWS[view]]
    if database.is_sqlite:
        return columns
    return [column.collate("C") if isinstance(column.type, sa.Text) else column for column in columns]


def grant(database: Database, role: str) -> None:
    """Let a role read the views, and nothing under them. It is created, without a login, if it does not exist."""
    if database.is_sqlite:
        raise InputError("SQLite has no roles; set DRIFTLOOP_STORE_URL to the PostgreSQL store")
    views = ", ".join(f"{SCHEMA}.v_{view}" for view in VIEWS)
    with database.transaction() as connection:
        quoted_role = connection.dialect.identifier_preparer.quote_identifier(role)
        if not connection.scalar(sa.text("SELECT 1 FROM pg_roles WHERE rolname = :role"), {"role": role}):
            connection.exec_driver_sql(f"CREATE ROLE {quoted_role} NOLOGIN")
        connection.exec_driver_sql(f"GRANT USAGE ON SCHEMA {SCHEMA} TO {quoted_role}")
        connection.exec_driver_sql(f"GRANT SELECT ON {views} TO {quoted_role}")
