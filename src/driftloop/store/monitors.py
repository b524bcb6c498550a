"""One row for each monitor: its clock, and what pages need to know without its file."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from driftloop.store.database import Database
from driftloop.store.scope import Scope
from driftloop.store.tables import monitors


class Monitors(Scope):
    def get(self) -> Any:
        return self.one(self.select(monitors))

    def clock(self) -> datetime | None:
        row = self.get()
        return row.clock if row else None

    def note(self, **values: Any) -> None:
        """Writes only what is news, so that a rerun changes nothing."""
        row = self.get()
        if row is None or any(getattr(row, name) != value for name, value in values.items()):
            with self.database.transaction() as connection:
                self.database.upsert(connection, monitors, monitor=self.monitor, **values)


def names(database: Database) -> Sequence[str]:
    return [row[0] for row in database.read(sa.select(monitors.c.monitor).order_by("monitor"))]
