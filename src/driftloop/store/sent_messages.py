"""The messages that have been sent, so that none is sent twice."""

from datetime import UTC, datetime

from driftloop.store.repository import Repository
from driftloop.store.tables import notices


class SentMessages(Repository):
    """Keeps the state that was last sent of each subject, such as an incident or a retrain."""

    def sent(self) -> dict[str, str]:
        """Each subject with the state that was last sent."""
        return {row.subject: row.state for row in self.database.read(self.select(notices, "subject", "state"))}

    def mark_sent(self, subject: str, state: str) -> None:
        row = {"monitor": self.monitor, "subject": subject, "state": state, "sent_at": datetime.now(UTC)}
        with self.database.transaction() as connection:
            self.database.upsert(connection, notices, row)
