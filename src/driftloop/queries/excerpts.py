"""The few rows that a page shows, each found by its key, so that a long history costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from driftloop.core.data.results import Heat
from driftloop.core.data.series import Key
from driftloop.core.profiling.reference import Reference
from driftloop.store import codec
from driftloop.store.scope import Scope
from driftloop.store.tables import DECIDED, baselines, decisions, metrics, signals, windows


@dataclass
class _Front:
    """Decoding a baseline as this skips all the rest of it."""

    reference: Reference


def _is(table: sa.Table, key: Key) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.segment == key[0], table.c.column_name == key[1], table.c.metric == key[2])


class Excerpts(Scope):
    def windows(self, until: datetime | None, limit: int) -> Sequence[Any]:
        """The latest that began before a moment, oldest first, each with its decision."""
        decided = decisions.c.action, decisions.c.incident_id, decisions.c.reason.label("why")
        query = self.select(
            windows, "window_start", "window_end", "baseline", "row_count", "status", "reason", *decided
        )
        query = query.join(decisions, DECIDED).where(windows.c.window_start < until if until else sa.true())
        return self.database.read(query.order_by(windows.c.window_start.desc()).limit(limit))[::-1]

    def heats(self, starts: Sequence[datetime]) -> list[Heat]:
        query = self.select(windows, "heat").where(windows.c.window_start.between(starts[0], starts[-1]))
        return [codec.decode(row.heat, Heat) for row in self.database.read(query.order_by("window_start"))]

    def series(self, starts: Sequence[datetime], key: Key) -> list[Any]:
        """A metric's row in each window, or None."""
        query = self.select(metrics).where(metrics.c.window_start.in_(starts), _is(metrics, key))
        found = {row.window_start: row for row in self.database.read(query)}
        return [found.get(start) for start in starts]

    def signals(self, starts: Sequence[datetime], segment: str, column: str) -> Sequence[Any]:
        query = self.select(signals).where(signals.c.segment == segment, signals.c.column_name == column)
        return self.database.read(query.where(signals.c.window_start.in_(starts)).order_by("window_start", "rule"))

    def column(self, start: datetime, name: str) -> Sequence[Any]:
        query = self.select(metrics).where(metrics.c.window_start == start, metrics.c.column_name == name)
        return self.database.read(query.order_by("segment", "metric"))

    def reference(self, baseline: int) -> Reference:
        payload = self.one(self.select(baselines, "payload").where(baselines.c.baseline == baseline))[0]
        return codec.decode(payload, _Front).reference
