"""Stores what the evaluator makes of incidents. No incident or event is ever deleted, and no id changes.

A replay goes back to some window, and may or may not raise again what was raised from there on. Those incidents are
marked `unconfirmed` as it begins, and any that still are when it ends are withdrawn.
"""

import json
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from driftloop.core.data.results import finite_or_none
from driftloop.core.data.windows import EPOCH
from driftloop.core.incidents.identity import EarlierIncident, IncidentNames, subjects_of
from driftloop.core.incidents.model import Event, Finding, Incident
from driftloop.store.database import Row
from driftloop.store.incidents import incident_name, public_id
from driftloop.store.records import FindingRecord
from driftloop.store.repository import Repository
from driftloop.store.tables import incident_events, incident_responses, incidents
from driftloop.store.views import view_table

# An incident can hold thousands of findings. Its row lists only the strongest.
_MAX_EVIDENCE = 20


class IncidentWriter(Repository):
    """Call `begin_replay`, then `save` for each window, and `withdraw_unconfirmed` with the newest."""

    def begin_replay(self, first_window: datetime, known: Sequence[Incident]) -> IncidentNames:
        """Mark what a replay from this window has to find again. `known` are the incidents that it starts with."""
        known_names = {incident.name for incident in known}
        view = view_table(self.database, "incidents")  # it has people's answers
        same_incident = (view.c.monitor == incidents.c.monitor) & (view.c.incident_id == incidents.c.incident_id)
        query = self.select(
            incidents,
            *("incident_id", "opened_window", "estimated_start", "last_off_window", "subjects", "unconfirmed"),
            view.c.closed_window,
            view.c.resolution,
        )
        stored = self.database.read(query.join(view, same_incident).order_by(incidents.c.incident_id))
        rows = {incident_name(self.monitor, row.incident_id): row for row in stored}
        to_find = {name: row for name, row in rows.items() if name not in known_names and _is_undone(row, first_window)}
        if to_find:
            ids = [row.incident_id for row in to_find.values()]
            self.execute(self.update(incidents).where(incidents.c.incident_id.in_(ids)).values(unconfirmed=True))
        return IncidentNames([_to_earlier(name, row) for name, row in to_find.items()], taken=rows)

    def save(self, connection: sa.Connection, window_start: datetime, changed: Sequence[Incident]) -> None:
        """Store incidents as they stand after a window, in the transaction of its results."""
        for incident in changed:
            row, incident_id = _to_row(self.monitor, incident), public_id(self.monitor, incident.name)
            stored = connection.execute(self.select(incidents).where(incidents.c.incident_id == incident_id)).first()
            if stored and stored.severity == "page":
                row["severity"] = "page"  # people have been told of it
            if incident.closed and incident.resolution is None:
                del row["resolution"]  # it closed before the evaluator kept resolutions, so the store's own stays
            last_event_at = self._last_event_at(connection, incident_id)
            new_events = _new_events(incident, stored, last_event_at, window_start) if stored else incident.events
            self._add_events(connection, incident_id, new_events)
            self.database.upsert(connection, incidents, row)

    def withdraw_unconfirmed(self, connection: sa.Connection, window_start: datetime) -> None:
        """Close as `withdrawn` what the replay did not raise again, unless a person has answered it."""
        unconfirmed = self.select(incidents, "incident_id", "closed_window").where(incidents.c.unconfirmed)
        answers = self.select(incident_responses, "incident_id").where(incident_responses.c.response != "acknowledged")
        for incident_id, closed_window in connection.execute(unconfirmed).all():
            values: dict[str, object] = {"unconfirmed": False}
            if incident_id not in connection.scalars(answers).all():
                values |= {"closed_window": closed_window or window_start, "resolution": "withdrawn"}
                self._add_events(connection, incident_id, [Event(window_start, "closed", "withdrawn")])
            connection.execute(self.update(incidents).where(incidents.c.incident_id == incident_id).values(values))

    def _last_event_at(self, connection: sa.Connection, incident_id: str) -> datetime:
        query = self.select(incident_events, "window_start").where(incident_events.c.incident_id == incident_id)
        return max(connection.scalars(query), default=EPOCH)

    def _add_events(self, connection: sa.Connection, incident_id: str, events: Sequence[Event]) -> None:
        """Add events after those that are stored. None is dated before one that it follows."""
        if not events:
            return
        query = self.select(incident_events, "number").where(incident_events.c.incident_id == incident_id)
        next_number = max(connection.scalars(query), default=0) + 1
        not_before = self._last_event_at(connection, incident_id)
        rows = [
            self.window_key(max(event.at, not_before))
            | {"incident_id": incident_id, "number": number, "event": event.event, "note": event.note or None}
            for number, event in enumerate(events, next_number)
        ]
        connection.execute(incident_events.insert(), rows)


def _is_undone(row: Row, first_window: datetime) -> bool:
    """Does a replay from this window, or one that was cut short, go back over the incident?"""
    if row.resolution == "withdrawn":
        return False
    return bool(row.unconfirmed) or row.closed_window is None or row.closed_window >= first_window


def _new_events(incident: Incident, stored: Row, last_event_at: datetime, window_start: datetime) -> list[Event]:
    """The events that tell something which the stored ones do not."""
    ending = incident.closed, incident.resolution
    is_news = {
        "opened": False,
        "paged": stored.severity != "page",
        "closed": ending != (stored.closed_window, stored.resolution),
    }
    events = [event for event in incident.events if is_news.get(event.event, event.at > last_event_at)]
    if incident.is_open and stored.closed_window is not None:
        events.append(Event(window_start, "reopened", "The rows were restated, and still show it."))
    return events


def _to_earlier(name: str, row: Row) -> EarlierIncident:
    return EarlierIncident(
        name=name,
        opened=row.opened_window,
        closed=row.closed_window,
        start=row.estimated_start,
        last_off=row.last_off_window,
        subjects=frozenset(json.loads(row.subjects or "[]")),
    )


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
        "subjects": json.dumps(sorted(subjects_of(incident))),
        "unconfirmed": False,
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
