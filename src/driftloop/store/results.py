"""Judged windows: their rows in the views, each window written in one transaction."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from driftloop.core.data.results import MetricRow, heat, number
from driftloop.core.evaluator import WindowMeasurement, WindowResult
from driftloop.core.incidents.model import Incident
from driftloop.core.incidents.tracker import IncidentTracker
from driftloop.store import codec
from driftloop.store.scope import Scope
from driftloop.store.tables import DECIDED, decisions, evidence, incidents, metrics, profiles, signals, windows

_MOST_EVIDENCE = 20


class Results(Scope):
    def incident_id(self, name: str) -> str:
        return f"{self.monitor}-{name}"

    def before(self, moment: datetime, limit: int) -> Sequence[Any]:
        """The latest judged windows before a moment, oldest first."""
        query = self.select(windows, "window_start", "baseline", "volume").where(windows.c.window_start < moment)
        return self.database.read(query.order_by(windows.c.window_start.desc()).limit(limit))[::-1]

    def tracker(self, start: datetime) -> IncidentTracker:
        return codec.decode(
            self.one(self.select(windows, "tracker").where(windows.c.window_start == start))[0], IncidentTracker
        )

    def quiet(
        self, baseline: int, span: tuple[datetime, datetime], limit: int, *, with_labels: bool = False
    ) -> list[datetime]:
        """The earliest windows in which nothing was wrong."""
        query = self.select(windows, "window_start").where(windows.c.baseline == baseline, windows.c.quiet)
        query = query.where(windows.c.window_start >= span[0], windows.c.window_start < span[1])
        if with_labels:
            query = query.where(
                sa.exists().where(evidence.c.monitor == self.monitor, evidence.c.counted_in == windows.c.window_start)
            )
        return [row[0] for row in self.database.read(query.order_by("window_start").limit(limit))] if limit else []

    def save(
        self,
        seen: WindowMeasurement,
        baseline: int,
        result: WindowResult,
        tracker: IncidentTracker,
        changed: list[Incident],
    ) -> None:
        start, decision = seen.window.start, result.decision
        shared = {"monitor": self.monitor, "window_start": start}
        with self.database.transaction() as connection:
            for table in (metrics, signals):
                connection.execute(self.delete(table, start))
            self.database.insert(connection, metrics, shared | {"restated": False}, result.metrics)
            self.database.insert(connection, signals, shared, result.signals)
            self.database.upsert(
                connection, windows, **shared, window_end=seen.window.end, baseline=baseline, row_count=seen.rows,
                status=result.status, reason=result.reason, quiet=result.in_control, volume=result.volume,
                tracker=codec.encode(tracker), heat=codec.encode(heat(result.metrics)),
            )  # fmt: skip
            # Those that an earlier judgement of this window opened may not have opened this time.
            connection.execute(self.delete(incidents).where(incidents.c.opened_window == start))
            for incident in changed:
                self.database.upsert(connection, incidents, monitor=self.monitor, **self._incident_row(incident))
            incident_id = decision.incident and self.incident_id(decision.incident)
            self.database.upsert(
                connection, decisions, **shared, action=decision.action, reason=decision.reason, incident_id=incident_id
            )
            self._save_outcomes(connection, start)

    def restate(self, start: datetime) -> None:
        with self.database.transaction() as connection:
            connection.execute(self.delete(metrics, start).where(metrics.c.restated))
            self._save_outcomes(connection, start)

    def _save_outcomes(self, connection: sa.Connection, start: datetime) -> None:
        query = self.select(profiles, "row_count", "labelled_count", "outcomes").where(profiles.c.window_start == start)
        rows, labelled, outcomes = connection.execute(query).one()
        if outcomes:
            shared = {"monitor": self.monitor, "window_start": start, "restated": True}
            self.database.insert(connection, metrics, shared, codec.decode(outcomes, list[MetricRow]))
        coverage = labelled / rows if rows and labelled is not None else None
        connection.execute(self.update(windows, start).values(label_coverage=coverage, published=False))
        connection.execute(self.update(profiles, start).values(todo=None))

    def _incident_row(self, incident: Incident) -> dict[str, Any]:
        found = [
            {"segment": f.key[0], "column": f.column, "metric": f.key[2], "since": f.since.isoformat(),
             "effect": number(round(f.direction * f.peak, 3)), "finding": f.sentence.rstrip(",")}
            for f in sorted(incident.findings, key=lambda finding: (not finding.fault, -finding.peak))[:_MOST_EVIDENCE]
        ]  # fmt: skip
        return {
            "incident_id": self.incident_id(incident.name),
            "opened_window": incident.opened,
            "closed_window": incident.closed,
            "estimated_start": incident.start,
            "last_off_window": incident.last_off,
            "kind": incident.kind,
            "action": incident.action,
            "top_column": next(iter(incident.columns), None),
            "segment": next(iter(incident.segments), ""),
            "summary": incident.summary,
            "columns": json.dumps(incident.columns),
            "segments": json.dumps(incident.segments),
            "evidence": json.dumps(found),
        }

    def latest(self) -> Any:
        """The newest window with its decision, or None."""
        columns = (
            "window_start",
            "window_end",
            "baseline",
            "status",
            decisions.c.action,
            decisions.c.reason,
            decisions.c.incident_id,
        )
        return self.one(self.select(windows, *columns).join(decisions, DECIDED).order_by(windows.c.window_start.desc()))

    def unpublished(self, limit: int) -> Sequence[Any]:
        columns = (
            "window_start",
            "window_end",
            "row_count",
            "label_coverage",
            "status",
            decisions.c.action,
            decisions.c.reason,
        )
        query = self.select(windows, *columns).join(decisions, DECIDED).where(sa.text("NOT published"))
        return self.database.read(query.order_by(windows.c.window_start).limit(limit))

    def headline(self, starts: list[datetime], names: Sequence[str]) -> Sequence[Any]:
        query = self.select(metrics, "window_start", "column_name", "metric", "value").where(metrics.c.segment == "")
        wanted = metrics.c.window_start.in_(starts) & metrics.c.metric.in_(names) & metrics.c.value.is_not(None)
        return self.database.read(query.where(wanted).order_by("window_start", "metric", "column_name"))

    def mark_published(self, starts: list[datetime]) -> None:
        with self.database.transaction() as connection:
            connection.execute(self.update(windows).where(windows.c.window_start.in_(starts)).values(published=True))
