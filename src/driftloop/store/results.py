"""Evaluated windows: their metrics, signals, incidents and decisions. Each window is written in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from driftloop.core.data.results import MetricRow
from driftloop.core.data.windows import Window
from driftloop.core.evaluator_state import EvaluatorState
from driftloop.core.incidents.model import Incident
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.retraining.policy import SeenRetrain
from driftloop.core.window_result import WindowResult
from driftloop.store import codec
from driftloop.store.database import Query
from driftloop.store.incident_writer import IncidentWriter
from driftloop.store.incidents import public_id
from driftloop.store.records import MetricPoint, WindowRecord
from driftloop.store.repository import Repository, pages
from driftloop.store.tables import (
    IS_UNPUBLISHED,
    decisions,
    evidence,
    metrics,
    profiles,
    signals,
    windows,
)


@dataclass(frozen=True)
class _RetrainOnly:
    """Decodes an `EvaluatorState` without unpacking the rest of it."""

    seen_retrain: SeenRetrain | None = None


class Results(Repository):
    """Stores what the evaluate step finds, and reads it back. Lists of windows are oldest first."""

    def latest(self) -> WindowRecord | None:
        """The newest evaluated window, if there is one."""
        return self.fetch_first(self._windows().order_by(windows.c.window_start.desc()), WindowRecord)

    def before(self, moment: datetime | None, limit: int) -> list[WindowRecord]:
        """The latest `limit` windows that start before a time, or of all if it is None."""
        query = self._windows().order_by(windows.c.window_start.desc()).limit(limit)
        if moment is not None:
            query = query.where(windows.c.window_start < moment)
        return self.fetch_all(query, WindowRecord)[::-1]

    def since(self, moment: datetime | None) -> list[WindowRecord]:
        """The windows that start at or after a time, or all if it is None."""
        query = self._windows().order_by(windows.c.window_start)
        if moment is not None:
            query = query.where(windows.c.window_start >= moment)
        return self.fetch_all(query, WindowRecord)

    def in_control_starts(
        self, baseline: int, period: Window, limit: int, *, with_labels: bool = False
    ) -> list[datetime]:
        """The starts of a baseline's first `limit` windows in a period that were in control.

        `with_labels` keeps only the windows in which labels arrived.
        """
        if not limit:
            return []
        query = self.select(windows, "window_start").where(
            windows.c.baseline == baseline,
            windows.c.quiet,
            windows.c.window_start >= period.start,
            windows.c.window_start < period.end,
        )
        if with_labels:
            query = query.where(
                sa.exists().where(evidence.c.monitor == self.monitor, evidence.c.counted_in == windows.c.window_start)
            )
        return [row.window_start for row in self.database.read(query.order_by("window_start").limit(limit))]

    def evaluator_state(self, window_start: datetime) -> EvaluatorState:
        """The evaluator's state after an evaluated window, from which a later run resumes."""
        blob = self.fetch_value(self.select(windows, "tracker").where(windows.c.window_start == window_start))
        return codec.decode(blob, EvaluatorState)

    def retrains_seen(self, since: datetime) -> dict[datetime, SeenRetrain]:
        """For each evaluated window from this time on, how the latest retrain stood when it was first evaluated."""
        seen = {}
        for page in pages([record.window_start for record in self.since(since)]):
            query = self.select(windows, "window_start", "tracker").where(windows.c.window_start.in_(page))
            for row in self.database.read(query):
                if retrain := codec.decode(row.tracker, _RetrainOnly).seen_retrain:
                    seen[row.window_start] = retrain
        return seen

    def save(
        self,
        measurement: WindowMeasurement,
        baseline: int,
        result: WindowResult,
        state: EvaluatorState,
        changed_incidents: list[Incident],
        *,
        is_newest: bool,
    ) -> None:
        """Store a window's results in place of any earlier ones, and mark it as done. The newest ends a replay."""
        start = measurement.window.start
        key = self.window_key(start)
        window_row = key | {
            "window_end": measurement.window.end,
            "baseline": baseline,
            "row_count": measurement.rows,
            "status": result.status,
            "reason": result.reason,
            "quiet": result.in_control,
            "tracker": codec.encode(state),
            "heat": codec.encode(result.heat),
        }
        decision = result.decision
        decision_row = key | {
            "action": decision.action,
            "reason": decision.reason,
            "incident_id": public_id(self.monitor, decision.incident) if decision.incident else None,
        }
        with self.database.transaction() as connection:
            connection.execute(self.delete(metrics, start))
            connection.execute(self.delete(signals, start))
            self.database.insert(connection, metrics, key | {"restated": False}, result.metrics)
            self.database.insert(connection, signals, key, result.signals)
            self.database.upsert(connection, windows, window_row)
            incident_writer = IncidentWriter(self.database, self.monitor)
            incident_writer.save(connection, start, changed_incidents)
            if is_newest:
                incident_writer.withdraw_unconfirmed(connection, start)
            self.database.upsert(connection, decisions, decision_row)
            self._finish_window(connection, start)

    def restate(self, window_start: datetime) -> None:
        """Replace a window's performance metrics with those that its newer labels give, and mark it as done."""
        with self.database.transaction() as connection:
            connection.execute(self.delete(metrics, window_start).where(metrics.c.restated))
            self._finish_window(connection, window_start)

    def unpublished(self, limit: int) -> list[WindowRecord]:
        """The first `limit` windows whose current results have not been sent to MLflow."""
        query = self._windows().where(IS_UNPUBLISHED)
        return self.fetch_all(query.order_by(windows.c.window_start).limit(limit), WindowRecord)

    def mark_published(self, starts: Sequence[datetime]) -> None:
        self.execute(self.update(windows).where(windows.c.window_start.in_(starts)).values(published=True))

    def metric_points(self, starts: Sequence[datetime], names: Sequence[str]) -> list[MetricPoint]:
        """The defined values of the named metrics in these windows, over all rows and not by segment."""
        query = self.select(metrics, *MetricPoint._fields).where(
            metrics.c.segment == "",
            metrics.c.window_start.in_(starts),
            metrics.c.metric.in_(names),
            metrics.c.value.is_not(None),
        )
        return self.fetch_all(query.order_by("window_start", "metric", "column_name"), MetricPoint)

    def _windows(self) -> Query:
        """A query for the fields of WindowRecord."""
        same_window = (decisions.c.monitor == windows.c.monitor) & (decisions.c.window_start == windows.c.window_start)
        return self.select(
            windows,
            "window_start",
            "window_end",
            "baseline",
            "row_count",
            "label_coverage",
            "status",
            windows.c.reason.label("status_reason"),
            decisions.c.action,
            decisions.c.reason.label("decision_reason"),
            decisions.c.incident_id,
        ).join(decisions, same_window)

    def _finish_window(self, connection: sa.Connection, start: datetime) -> None:
        """Copy the performance metrics that the profile step measured into the results, and clear the `todo`."""
        query = self.select(profiles, "row_count", "labelled_count", "outcomes").where(profiles.c.window_start == start)
        row_count, labelled_count, performance_blob = connection.execute(query).one()
        if performance_blob:
            performance_rows = codec.decode(performance_blob, list[MetricRow])
            self.database.insert(connection, metrics, self.window_key(start) | {"restated": True}, performance_rows)
        coverage = labelled_count / row_count if row_count and labelled_count is not None else None
        connection.execute(self.update(windows, start).values(label_coverage=coverage, published=False))
        connection.execute(self.update(profiles, start).values(todo=None))
