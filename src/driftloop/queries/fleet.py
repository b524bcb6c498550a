"""The state of every monitor in the store."""

from collections.abc import Container
from typing import Any, NamedTuple

from driftloop.queries.history import MonitorHistory, Performance
from driftloop.store.database import Database
from driftloop.store.monitors import monitor_names
from driftloop.store.records import FleetRecord, IncidentRecord
from driftloop.store.store import Store
from driftloop.store.views import Views

WORST_FIRST = ("alert", "stale", "warning", "not_evaluated", "ok")
_RECENT_WINDOWS = 30
_HEADLINE_FIELDS = ("incident_id", "severity", "kind", "resolution")


class MonitorSummary(NamedTuple):
    """A monitor's state, with its open incidents and its recent performance."""

    state: FleetRecord
    open_incidents: list[IncidentRecord]
    performance: Performance | None


def fleet(database: Database, names: Container[str] | None = None) -> list[MonitorSummary]:
    """Every monitor, or only those named, worst first. Those with an open page come before all others."""
    summaries = [_summary(database, name) for name in monitor_names(database) if names is None or name in names]
    return sorted(summaries, key=_rank)


def headline(store: Store) -> dict[str, Any]:
    """How a monitor stands, as JSON: its open incidents with pages first, and those that its newest window closed."""
    state, latest = store.views.fleet_record(), store.results.latest()
    newest_window = latest.window_start if latest else None
    current = [incident for incident in store.incidents.all() if incident.closed_window in (None, newest_window)]
    current.sort(key=lambda incident: (not incident.is_open, not incident.pages))
    return {
        "severity": state.severity,
        "action": state.action,
        "incidents": [{name: getattr(incident, name) for name in _HEADLINE_FIELDS} for incident in current],
    }


def _rank(summary: MonitorSummary) -> tuple[bool, int, int]:
    state = summary.state
    return state.severity != "page", WORST_FIRST.index(state.status), -state.open_incidents


def _summary(database: Database, name: str) -> MonitorSummary:
    state = Views(database, name).fleet_record()
    if state.last_window_end is None:
        return MonitorSummary(state, open_incidents=[], performance=None)
    history = MonitorHistory(database, name, count=_RECENT_WINDOWS)
    return MonitorSummary(state, history.open_incidents if state.open_incidents else [], history.performance)
