"""Deletes the bulky parts of old windows. Their status, decisions and incidents stay for good."""

from datetime import datetime

from driftloop.store.scope import Scope
from driftloop.store.tables import metrics, profiles, signals, validations


class Retention(Scope):
    def drop_profiles(self, before: datetime) -> None:
        old = (profiles.c.window_start < before) & profiles.c.todo.is_(None) & profiles.c.profile.is_not(None)
        with self.database.transaction() as connection:
            connection.execute(self.update(profiles).where(old).values(profile=None, outcomes=None))

    def drop_metrics(self, before: datetime) -> None:
        with self.database.transaction() as connection:
            for table in (metrics, signals, validations):
                connection.execute(self.delete(table).where(table.c.window_start < before))
