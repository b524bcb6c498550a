"""One row for each monitor: its clock, and what pages need to know without its file."""

import secrets
from datetime import datetime, timedelta

import sqlalchemy as sa

from driftloop.core.data.lateness import LoadHistory
from driftloop.store import codec
from driftloop.store.database import Database
from driftloop.store.records import MonitorRecord
from driftloop.store.repository import Repository
from driftloop.store.tables import monitors


class Monitors(Repository):
    """Reads and writes a monitor's own row."""

    def get(self) -> MonitorRecord | None:
        """The monitor's row, or None if it has never run."""
        return self.fetch_first(self.select(monitors, *MonitorRecord._fields), MonitorRecord)

    def clock(self) -> datetime | None:
        """The time of the latest run, by the logs' clock."""
        record = self.get()
        return record.clock if record else None

    def tracking_url(self) -> str | None:
        """The monitor's page in MLflow, if it has one."""
        record = self.get()
        return record.tracking_url if record else None

    def save_settings(self, *, timezone: str, window: timedelta, label: str | None) -> None:
        self._save({"timezone": timezone, "window_seconds": int(window.total_seconds()), "label": label})

    def save_location(self, *, file: str, source: str) -> None:
        self._save({"file": file, "source": source})

    def salt(self) -> str:
        """The monitor's secret for hashing personal values. It is made on first use, once the monitor has a row."""
        query = self.select(monitors, "salt")
        if self.fetch_value(query) is None:
            self.execute(self.update(monitors).where(monitors.c.salt.is_(None)).values(salt=secrets.token_hex(16)))
        salt: str = self.fetch_value(query)
        return salt

    def save_clock(self, clock: datetime, *, live: bool) -> None:
        self._save({"clock": clock, "live": live})

    def load_history(self) -> LoadHistory | None:
        """What runs on the real clock have seen of how late rows come, if any has run."""
        return codec.decode_optional(self.fetch_value(self.select(monitors, "load_history")), LoadHistory)

    def save_load_history(self, history: LoadHistory) -> None:
        self.execute(self.update(monitors).values(load_history=codec.encode(history)))

    def save_stale_after(self, stale_after: datetime) -> None:
        self._save({"stale_after": stale_after})

    def save_tracking_url(self, url: str | None) -> None:
        self._save({"tracking_url": url})

    def _save(self, values: dict[str, object]) -> None:
        """Write the values unless they are already stored, so that a rerun changes nothing."""
        stored = self.get()
        if stored and all(getattr(stored, name) == value for name, value in values.items()):
            return
        with self.database.transaction() as connection:
            self.database.upsert(connection, monitors, {"monitor": self.monitor, **values})


def monitor_names(database: Database) -> list[str]:
    """The names of all the monitors in the store, in order."""
    return [row.monitor for row in database.read(sa.select(monitors.c.monitor).order_by("monitor"))]
