"""Incidents, and people's responses to them."""

import json
from collections.abc import Collection
from datetime import UTC, datetime

import sqlalchemy as sa

from driftloop.core.data.results import finite_or_none
from driftloop.core.incidents.model import Finding, Incident
from driftloop.errors import InputError, nearest
from driftloop.store.database import Query, Row
from driftloop.store.records import FindingRecord, IncidentRecord, Response
from driftloop.store.repository import Repository
from driftloop.store.tables import incidents, responses
from driftloop.store.views import row_order, view_table

# An incident can hold thousands of findings. Its row lists only the strongest.
_MAX_EVIDENCE = 20


class Incidents(Repository):
    """Reads incidents and records responses. Lists are ordered by the window in which the incidents opened."""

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

    def close_open(self, window_start: datetime, kinds: Collection[str] = ()) -> None:
        """Close, in this window, the incidents that were open by then: those of the given kinds, or else all."""
        statement = self.update(incidents).where(
            incidents.c.closed_window.is_(None), incidents.c.opened_window <= window_start
        )
        if kinds:
            statement = statement.where(incidents.c.kind.in_(kinds))
        self.execute(statement.values(closed_window=window_start))

    def save_response(self, incident_id: str, response: Response, note: str | None) -> None:
        """Record a response, in place of any earlier one of the same kind."""
        row = {
            "monitor": self.monitor,
            "incident_id": incident_id,
            "response": response,
            "responded_at": datetime.now(UTC),
            "note": note,
        }
        with self.database.transaction() as connection:
            self.database.upsert(connection, responses, row)

    def acceptance_requests(self) -> dict[str, str | None]:
        """The ids of the incidents that someone has asked to accept, with their notes.

        A page can only ask, since fitting the new baseline needs the warehouse. The next run does it.
        """
        query = self.select(responses, "incident_id", "note").where(responses.c.response == "to_accept")
        return {row.incident_id: row.note for row in self.database.read(query.order_by("incident_id"))}

    def delete_acceptance_request(self, incident_id: str) -> None:
        self.execute(
            self.delete(responses).where(responses.c.incident_id == incident_id, responses.c.response == "to_accept")
        )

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


def to_row(monitor: str, incident: Incident) -> dict[str, object]:
    """An incident as a row of its table."""
    faults_then_strongest = sorted(incident.findings, key=lambda finding: (not finding.fault, -finding.peak))
    evidence = [_to_evidence(finding)._asdict() for finding in faults_then_strongest[:_MAX_EVIDENCE]]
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
    }


def _to_evidence(finding: Finding) -> FindingRecord:
    segment, _, metric = finding.key
    return FindingRecord(
        segment=segment,
        column=finding.column,
        metric=metric,
        since=finding.since.isoformat(),
        effect=finite_or_none(round(finding.direction * finding.peak, 3)),
        finding=finding.sentence.rstrip(","),
    )


def _to_record(row: Row) -> IncidentRecord:
    decoded = {
        "columns": json.loads(row.columns),
        "segments": json.loads(row.segments),
        "evidence": [FindingRecord(**item) for item in json.loads(row.evidence)],
    }
    return IncidentRecord(**(row._asdict() | decoded))
