"""Deletes the bulky parts of old windows. Their status, decisions and incidents stay for good."""

from datetime import datetime

import sqlalchemy as sa

from driftloop.store.repository import Repository
from driftloop.store.tables import metrics, profiles, signals, suite_results, validations, windows


class Retention(Repository):
    """Applies a monitor's `retention` settings."""

    def drop_profiles(self, before: datetime) -> None:
        """Drop the profiles of windows that start before this time, unless a step still needs them."""
        expired = self.update(profiles).where(
            profiles.c.window_start < before, profiles.c.todo.is_(None), profiles.c.profile.is_not(None)
        )
        self.execute(expired.values(profile=None, outcomes=None))

    def drop_metrics(self, before: datetime) -> None:
        """Drop the metrics, signals, validations and suite results of windows that start before this time."""
        tables = (metrics, signals, validations, suite_results)
        self.execute(*(self.delete(table).where(table.c.window_start < before) for table in tables))

    def profiles_kept_from(self) -> datetime | None:
        """The end of the newest window whose profile has been dropped, if any has."""
        query = self.select(profiles, sa.func.max(profiles.c.window_end)).where(profiles.c.profile.is_(None))
        end: datetime | None = self.fetch_value(query)
        return end

    def metrics_kept_from(self) -> datetime | None:
        """The end of the newest window whose metrics have been dropped, if any have."""
        first_kept = self.fetch_value(self.select(metrics, sa.func.min(metrics.c.window_start)))
        query = self.select(windows, sa.func.max(windows.c.window_end))
        end: datetime | None = self.fetch_value(
            query.where(windows.c.window_start < first_kept) if first_kept else query
        )
        return end
