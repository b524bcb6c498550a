"""What people have been told, so that they are told once."""

from datetime import UTC, datetime

from driftloop.store.scope import Scope
from driftloop.store.tables import notices


class Notices(Scope):
    def told(self) -> dict[str, str]:
        """For each incident or retrain, the state that was last sent."""
        return dict(self.database.read(self.select(notices, "subject", "state")))

    def record(self, subject: str, state: str) -> None:
        with self.database.transaction() as connection:
            self.database.upsert(
                connection, notices, monitor=self.monitor, subject=subject, state=state, sent_at=datetime.now(UTC)
            )
