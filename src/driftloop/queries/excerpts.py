"""Reads the few rows that a page shows. Each is found by its key, so a long history costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from driftloop.core.data.results import Heat, MetricRow, Status
from driftloop.core.profiling.reference import Reference
from driftloop.store import codec
from driftloop.store.repository import Repository
from driftloop.store.tables import baselines, metrics, signals, windows


class Signal(NamedTuple):
    """A rule that one point of a control chart broke."""

    window_start: datetime
    metric: str
    rule: str
    status: Status
    value: float | None
    center: float | None


@dataclass(frozen=True)
class MetricSeries:
    """One series over a run of windows. Every list has an entry for each window: None where nothing is stored."""

    starts: Sequence[datetime]
    rows: list[MetricRow | None]

    @property
    def is_empty(self) -> bool:
        return all(row is None for row in self.rows)

    @property
    def values(self) -> list[float | None]:
        return [row.value if row else None for row in self.rows]

    @property
    def centers(self) -> list[float | None]:
        return [row.center if row else None for row in self.rows]

    @property
    def standard_errors(self) -> list[float | None]:
        return [row.standard_error if row else None for row in self.rows]

    @property
    def lower_limits(self) -> list[float | None]:
        return [row.lower_limit if row else None for row in self.rows]

    @property
    def upper_limits(self) -> list[float | None]:
        return [row.upper_limit if row else None for row in self.rows]

    @property
    def latest_value(self) -> float | None:
        """The value in the newest window that has one."""
        return next((value for value in reversed(self.values) if value is not None), None)

    @property
    def alert_windows(self) -> set[datetime]:
        """The starts of the windows in which the series is in alert."""
        return {start for start, row in zip(self.starts, self.rows, strict=True) if row and row.status == "alert"}


@dataclass
class _ReferenceOnly:
    """The one field of a stored baseline that pages need. Decoding into this class skips all the others."""

    reference: Reference


class Excerpts(Repository):
    """Keyed reads of one monitor's results."""

    def heats(self, starts: Sequence[datetime]) -> list[Heat]:
        """For each of these consecutive windows, every column's status and PSI."""
        query = self.select(windows, "heat").where(windows.c.window_start.between(starts[0], starts[-1]))
        return [codec.decode(row.heat, Heat) for row in self.database.read(query.order_by("window_start"))]

    def series(self, starts: Sequence[datetime], segment: str, column: str, metric: str) -> MetricSeries:
        """One metric of one column in one segment, over these windows."""
        query = self.select(metrics, "window_start", *MetricRow._fields).where(
            metrics.c.window_start.in_(starts),
            metrics.c.segment == segment,
            metrics.c.column_name == column,
            metrics.c.metric == metric,
        )
        row_by_start = {start: MetricRow(*fields) for start, *fields in self.database.read(query)}
        return MetricSeries(starts, [row_by_start.get(start) for start in starts])

    def signals(self, starts: Sequence[datetime], segment: str, column: str) -> list[Signal]:
        """The signals of all of a column's metrics in one segment, oldest first."""
        query = self.select(signals, *Signal._fields).where(
            signals.c.segment == segment,
            signals.c.column_name == column,
            signals.c.window_start.in_(starts),
        )
        return self.fetch_all(query.order_by("window_start", "rule"), Signal)

    def column_metrics(self, start: datetime, column: str) -> list[MetricRow]:
        """Every metric of a column in one window, in every segment."""
        query = self.select(metrics, *MetricRow._fields).where(
            metrics.c.window_start == start,
            metrics.c.column_name == column,
        )
        return self.fetch_all(query.order_by("segment", "metric"), MetricRow)

    def reference(self, baseline: int) -> Reference:
        """The reference of the baseline with this number."""
        payload = self.fetch_value(self.select(baselines, "payload").where(baselines.c.baseline == baseline))
        return codec.decode(payload, _ReferenceOnly).reference
