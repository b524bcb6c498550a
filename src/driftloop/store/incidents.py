"""Incidents, their events, and people's responses to them."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa

from driftloop.core.data.results import finite_or_none
from driftloop.core.incidents.model import Answer, Finding, Incident
from driftloop.errors import InputError, nearest
from driftloop.store.database import Query, Row
from driftloop.store.records import EventRecord, FindingRecord, IncidentRecord, Response
from driftloop.store.repository import Repository
from driftloop.store.tables import incident_events, incident_responses, incidents
from driftloop.store.views import row_order, view_table

# An incident can hold thousands of findings. Its row lists only the strongest.
_MAX_EVIDENCE = 20


class Incidents(Repository):
    """Stores and reads incidents. Lists are ordered by the window in which the incidents opened."""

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
            Answer(row.incident_id.removeprefix(public_id(self.monitor, "")), row.response, row.window_start)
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

    def save(self, connection: sa.Connection, window_start: datetime, changed: list[Incident]) -> None:
        """Store the incidents that changed in a window, with their events, in the transaction of its results."""
        self._delete_opened_in(connection, window_start)
        for incident in changed:
            row = _to_row(self.monitor, incident)
            if incident.closed and incident.resolution is None:
                # It closed before the evaluator kept resolutions and events, so the store's own are all there is.
                del row["resolution"]
            else:
                self._replace_events(connection, incident)
            self.database.upsert(connection, incidents, row)

    def _delete_opened_in(self, connection: sa.Connection, window_start: datetime) -> None:
        """What an earlier evaluation of a window opened may not open this time. It goes, unless it was answered."""
        answered = self.select(incident_responses, "incident_id").where(incident_responses.c.response != "acknowledged")
        opened = self.select(incidents, "incident_id").where(
            incidents.c.opened_window == window_start, incidents.c.incident_id.not_in(answered)
        )
        if incident_ids := connection.scalars(opened).all():
            for table in (incidents, incident_events):
                connection.execute(self.delete(table).where(table.c.incident_id.in_(incident_ids)))

    def _replace_events(self, connection: sa.Connection, incident: Incident) -> None:
        """Rewrite an incident's events. If it opened before the evaluator kept any, the stored first one stays."""
        incident_id = public_id(self.monitor, incident.name)
        first_number = 1 if any(event.event == "opened" for event in incident.events) else 2
        connection.execute(
            self.delete(incident_events).where(
                incident_events.c.incident_id == incident_id, incident_events.c.number >= first_number
            )
        )
        rows = [
            self.window_key(event.at)
            | {"incident_id": incident_id, "number": number, "event": event.event, "note": event.note or None}
            for number, event in enumerate(incident.events, first_number)
        ]
        if rows:
            connection.execute(incident_events.insert(), rows)

    @property
    def _view(self) -> sa.Table:
        return view_table(self.database, "incidents")

    def _query(self) -> Query:
        return self.select(self._view, *IncidentRecord._fields).order_by(*row_order(self.database, "incidents"))

    def _fetch(self, query: Query) -> list[IncidentRecord]:
        return [_to_record(row) for row in self.database.read(query)]


def public_id(monitor: str, incident_name: str) -> str:
    """An incident's id, which is unique over all monitors."""
    return f"{monitor}-{incident_name}"


def _to_row(monitor: str, incident: Incident) -> dict[str, object]:
    """An incident as a row of its table."""
    conditions_then_strongest = sorted(incident.findings, key=lambda finding: (not finding.is_condition, -finding.peak))
    evidence = [_to_evidence(finding)._asdict() for finding in conditions_then_strongest[:_MAX_EVIDENCE]]
    return {
        "monitor": monitor,
        "incident_id": public_id(monitor, incident.name),
        "opened_window": incident.opened,
        "closed_window": incident.closed,
        "estimated_start": incident.start,
        "last_off_window": incident.last_off,
        "kind": incident.kind,
        "action": incident.action,
        "top_column": incident.columns[0] if incident.columns else None,
        "segment": incident.segments[0] if incident.segments else "",
        "summary": incident.summary,
        "columns": json.dumps(incident.columns),
        "segments": json.dumps(incident.segments),
        "evidence": json.dumps(evidence),
        "severity": incident.severity,
        "resolution": incident.resolution,
    }


def _to_evidence(finding: Finding) -> FindingRecord:
    segment, _, metric = finding.key
    return FindingRecord(
        segment=segment,
        column=finding.column,
        metric=metric,
        since=finding.since.isoformat(),
        effect=finite_or_none(round(finding.direction * finding.peak, 3)),
        finding=f"{finding.sentence} {finding.update}".strip(" ,"),
    )


def _to_record(row: Row) -> IncidentRecord:
    decoded = {
        "columns": json.loads(row.columns),
        "segments": json.loads(row.segments),
        "evidence": [FindingRecord(**item) for item in json.loads(row.evidence)],
    }
    return IncidentRecord(**(row._asdict() | decoded))
