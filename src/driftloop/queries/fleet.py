"""The state of every monitor in the store."""

from collections.abc import Container
from typing import NamedTuple

from driftloop.queries.history import MonitorHistory, Performance
from driftloop.store.database import Database
from driftloop.store.monitors import monitor_names
from driftloop.store.records import FleetRecord, IncidentRecord
from driftloop.store.views import Views

WORST_FIRST = ("alert", "stale", "warning", "not_evaluated", "ok")
_RECENT_WINDOWS = 30


class MonitorSummary(NamedTuple):
    """A monitor's state, with its open incidents and its recent performance."""

    state: FleetRecord
    open_incidents: list[IncidentRecord]
    performance: Performance | None


def fleet(database: Database, names: Container[str] | None = None) -> list[MonitorSummary]:
    """Every monitor, or only those named, worst first."""
    summaries = [_summary(database, name) for name in monitor_names(database) if names is None or name in names]
    return sorted(summaries, key=_rank)


def _rank(summary: MonitorSummary) -> tuple[int, int]:
    return WORST_FIRST.index(summary.state.status), -summary.state.open_incidents


def _summary(database: Database, name: str) -> MonitorSummary:
    state = Views(database, name).fleet_record()
    if state.last_window_end is None:
        return MonitorSummary(state, open_incidents=[], performance=None)
    history = MonitorHistory(database, name, count=_RECENT_WINDOWS)
    return MonitorSummary(state, history.open_incidents if state.open_incidents else [], history.performance)
