"""Deletes the bulky parts of old windows. Their status, decisions and incidents stay for good."""

from datetime import datetime

from driftloop.store.repository import Repository
from driftloop.store.tables import metrics, profiles, signals, suite_results, validations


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
