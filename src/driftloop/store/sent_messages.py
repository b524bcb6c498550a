"""The messages that have been sent, so that none is sent twice."""

import hmac
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from driftloop.store.monitors import Monitors
from driftloop.store.repository import Repository
from driftloop.store.tables import notices

_DIGEST_LENGTH = 24  # hexadecimal digits; far more than a monitor's few addresses need to stay apart


class Sent(NamedTuple):
    """The last message that a recipient had about a subject."""

    state: str
    sent_at: datetime


class SentMessages(Repository):
    """Keeps the state that each recipient was last sent of each subject, such as an incident or a retrain.

    A recipient is one word: `recipient_of` an address, or the name of something that is sent to MLflow.
    """

    def recipient_of(self, address: str) -> str:
        """What stands for an address in the store. The address itself is a secret."""
        salt = Monitors(self.database, self.monitor).salt()
        return "@" + hmac.new(salt.encode(), address.encode(), "sha256").hexdigest()[:_DIGEST_LENGTH]

    def sent_to(self, recipient: str) -> dict[str, Sent]:
        """The last message about each subject."""
        prefix = f"{recipient} "
        query = self.select(notices).where(notices.c.subject.startswith(prefix, autoescape=True))
        return {row.subject.removeprefix(prefix): Sent(row.state, row.sent_at) for row in self.database.read(query)}

    def mark_sent(self, recipient: str, subject: str, state: str, sent_at: datetime | None = None) -> None:
        row = {
            "monitor": self.monitor,
            "subject": f"{recipient} {subject}",
            "state": state,
            "sent_at": sent_at or datetime.now(UTC),
        }
        with self.database.transaction() as connection:
            self.database.upsert(connection, notices, row)

    def remove(self, recipient: str, subject: str) -> None:
        self.execute(self.delete(notices).where(notices.c.subject == f"{recipient} {subject}"))

    def positional_recipients(self) -> set[int]:
        """The positions in the list of addresses under which an earlier version kept its records."""
        recipients = {row.subject.partition(" ")[0] for row in self.database.read(self.select(notices, "subject"))}
        return {int(recipient) for recipient in recipients if recipient.isdigit()}

    def adopt_positional(self, positions: Collection[int], addresses: Sequence[str]) -> None:
        """Give the records of each position to the address that is there now, and drop those of any other."""
        rows = [
            {"monitor": self.monitor, "subject": f"{self.recipient_of(address)} {subject}", **sent._asdict()}
            for position, address in enumerate(addresses)
            for subject, sent in self.sent_to(str(position)).items()
        ]
        with self.database.transaction() as connection:
            # An address that is listed twice keeps the later of its two records.
            for row in sorted(rows, key=lambda row: str(row["sent_at"])):
                self.database.upsert(connection, notices, row)
            for position in positions:
                connection.execute(self.delete(notices).where(notices.c.subject.startswith(f"{position} ")))
