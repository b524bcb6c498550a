"""What people have said of incidents."""

from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from driftloop.errors import InputError, nearest
from driftloop.store.scope import Scope
from driftloop.store.tables import incidents, responses


class Incidents(Scope):
    def incident(self, incident_id: str) -> Any:
        if found := self.one(self.select(incidents).where(incidents.c.incident_id == incident_id)):
            return found
        known = [row.incident_id for row in self.open_incidents()]
        advice = nearest(incident_id, known) if known else "None is open."
        raise InputError(f"{self.monitor} has no incident {incident_id!r}. {advice}")

    def open_incidents(self) -> list[Any]:
        return list(
            self.database.read(
                self.select(incidents).where(incidents.c.closed_window.is_(None)).order_by("incident_id")
            )
        )

    def acceptable(self, incident_id: str) -> Any:
        incident = self.incident(incident_id)
        if incident.closed_window is not None:
            raise InputError(f"{incident_id} is closed, so there is nothing to accept")
        for other in self.open_incidents():
            if other.kind == "data_fault" and incident.kind != "data_fault":
                raise InputError(f"the data fault {other.incident_id} would become normal too; fix or accept it first")
        return incident

    def to_accept(self) -> dict[str, str | None]:
        """Incidents with their notes. A page can only ask, since a new baseline needs the warehouse."""
        asked = self.select(responses, "incident_id", "note").where(responses.c.response == "to_accept")
        return dict(self.database.read(asked.order_by("incident_id")))

    def withdraw(self, incident_id: str) -> None:
        asked = (responses.c.incident_id == incident_id) & (responses.c.response == "to_accept")
        with self.database.transaction() as connection:
            connection.execute(self.delete(responses).where(asked))

    def record(
        self, incident_id: str, response: Literal["acknowledged", "to_accept", "accepted"], note: str | None
    ) -> None:
        with self.database.transaction() as connection:
            self.database.upsert(
                connection, responses, monitor=self.monitor, incident_id=incident_id, response=response,
                responded_at=datetime.now(UTC), note=note,
            )  # fmt: skip

    def close_open(self, window_start: datetime, kinds: tuple[str, ...] = ()) -> None:
        """Those of these kinds, or all."""
        still_open = incidents.c.closed_window.is_(None) & (incidents.c.opened_window <= window_start)
        still_open &= incidents.c.kind.in_(kinds) if kinds else sa.true()
        with self.database.transaction() as connection:
            connection.execute(self.update(incidents).where(still_open).values(closed_window=window_start))
