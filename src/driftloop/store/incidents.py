"""Incidents, their events, and people's responses to them. What the evaluator writes is in incident_writer.py."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa

from driftloop.core.incidents.model import Answer
from driftloop.errors import InputError, nearest
from driftloop.store.database import Query, Row
from driftloop.store.records import EventRecord, FindingRecord, IncidentRecord, Response
from driftloop.store.repository import Repository
from driftloop.store.tables import incident_responses
from driftloop.store.views import row_order, view_table


class Incidents(Repository):
    """Reads incidents, and stores people's responses. Lists are ordered by the window in which the incidents opened."""

    def all(self) -> list[IncidentRecord]:
        return self._fetch(self._query())

    def all_open(self) -> list[IncidentRecord]:
        return self._fetch(self._query().where(self._view.c.closed_window.is_(None)))

    def get(self, incident_id: str) -> IncidentRecord:
        """The incident with this id. An unknown id is an InputError that suggests an open incident."""
        if records := self._fetch(self._query().where(self._view.c.incident_id == incident_id)):
            return records[0]
        open_ids = [record.incident_id for record in self.all_open()]
        advice = nearest(incident_id, open_ids) if open_ids else "None is open."
        raise InputError(f"{self.monitor} has no incident {incident_id!r}. {advice}")

    def events(self, incident_id: str) -> list[EventRecord]:
        """What happened to an incident, in order."""
        view = view_table(self.database, "events")
        query = self.select(view, *EventRecord._fields).where(view.c.incident_id == incident_id)
        return self.fetch_all(query.order_by(view.c.sequence), EventRecord)

    def answers(self) -> list[Answer]:
        """Every acceptance and dismissal, in the order of the windows after which they were given."""
        query = self.select(incident_responses, "incident_id", "response", "window_start").where(
            incident_responses.c.response != "acknowledged", incident_responses.c.window_start.is_not(None)
        )
        return [
            Answer(incident_name(self.monitor, row.incident_id), row.response, row.window_start)
            for row in self.database.read(query.order_by("window_start", "responded_at", "incident_id"))
        ]

    def add_response(
        self, incident_id: str, response: Response, actor: str, note: str | None, newest_window: datetime
    ) -> None:
        """Add to what people did about an incident. Only `pipeline.incidents` calls this, under its lock."""
        earlier = self.select(incident_responses, sa.func.max(incident_responses.c.number))
        last_number = self.fetch_value(earlier.where(incident_responses.c.incident_id == incident_id)) or 0
        row = self.window_key(newest_window) | {
            "incident_id": incident_id,
            "number": last_number + 1,
            "response": response,
            "responded_at": datetime.now(UTC),
            "actor": actor,
            "note": note,
        }
        self.execute(incident_responses.insert().values(row))

    @property
    def _view(self) -> sa.Table:
        return view_table(self.database, "incidents")

    def _query(self) -> Query:
        return self.select(self._view, *IncidentRecord._fields).order_by(*row_order(self.database, "incidents"))

    def _fetch(self, query: Query) -> list[IncidentRecord]:
        return [_to_record(row) for row in self.database.read(query)]


def public_id(monitor: str, name: str) -> str:
    """An incident's id, which is unique over all monitors."""
    return f"{monitor}-{name}"


def incident_name(monitor: str, incident_id: str) -> str:
    """The inverse of `public_id`."""
    return incident_id.removeprefix(public_id(monitor, ""))


def _to_record(row: Row) -> IncidentRecord:
    decoded = {
        "columns": json.loads(row.columns),
        "segments": json.loads(row.segments),
        "evidence": [FindingRecord(**item) for item in json.loads(row.evidence)],
    }
    return IncidentRecord(**(row._asdict() | decoded))
