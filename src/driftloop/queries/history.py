"""A monitor's recent windows, with their incidents, retrains and performance.

It needs only the store, not the monitor's file or its warehouse.
"""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple, Self

from driftloop.core.data.results import Heat, Status
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.tasks.registry import HEADLINE_METRICS
from driftloop.errors import InputError
from driftloop.queries.excerpts import Excerpts, MetricSeries
from driftloop.store.database import Database
from driftloop.store.records import IncidentRecord
from driftloop.store.retrains import RetrainRecord
from driftloop.store.store import Store

MAX_WINDOWS = 400
_URGENT_ACTIONS = ("fix_data", "escalate", "retrain")
# How many windows show what an incident departed from, and whether it has ended.
_WINDOWS_BEFORE_INCIDENT = 29
_WINDOWS_AFTER_INCIDENT = 5


class Performance(NamedTuple):
    """The model's headline metric, as labels show it and as estimated without them."""

    metric: str
    realised: MetricSeries
    estimated: MetricSeries


class ProfilePair(NamedTuple):
    """A window's profile, and the reference that it was evaluated against."""

    reference: Reference
    profile: Profile


class Distance(NamedTuple):
    """A column's PSI against the reference, in one window."""

    window_start: datetime
    psi: float


class MonitorHistory:
    """The latest `count` windows of a monitor that began before `until`. There is always at least one."""

    def __init__(self, database: Database, name: str, until: datetime | None = None, count: int = MAX_WINDOWS) -> None:
        self.name = name
        self.until = until
        self.excerpts = Excerpts(database, name)
        self._store = Store(database, name)
        monitor = self._store.monitors.get()
        windows = self._store.results.before(until, count + 1)
        if monitor is None or not windows:
            raise InputError(f"{name} has judged no window{' by then' if until else ' yet'}; run it first")
        self._monitor = monitor
        self.timezone = monitor.timezone
        self.windows = windows[-count:]
        self.has_earlier_windows = len(windows) > count
        self.starts = [window.window_start for window in self.windows]

    @classmethod
    def around_incident(cls, database: Database, name: str, incident_id: str) -> Self:
        """The windows of an incident, with some on either side."""
        store = Store(database, name)
        incident = store.incidents.get(incident_id)
        monitor = store.monitors.get()
        assert monitor is not None  # it has an incident, so it has run
        size = timedelta(seconds=monitor.window_seconds)
        incident_windows = (incident.last_off_window - incident.estimated_start) // size + 1
        count = _WINDOWS_BEFORE_INCIDENT + incident_windows + _WINDOWS_AFTER_INCIDENT
        until = incident.last_off_window + (1 + _WINDOWS_AFTER_INCIDENT) * size
        return cls(database, name, until, min(count, MAX_WINDOWS))

    @classmethod
    def reaching(cls, database: Database, name: str, window: datetime | None) -> Self:
        """The latest windows, or those up to `window` if it is older than they are."""
        latest = cls(database, name)
        if window and window < latest.starts[0]:
            return cls(database, name, until=window + timedelta(seconds=1))
        return latest

    @property
    def status(self) -> Status | Literal["stale"]:
        """The monitor's status, as v_fleet has it. A look at the past has its last window's."""
        return self.windows[-1].status if self.until else self._store.views.fleet_record().status

    @cached_property
    def incidents(self) -> list[IncidentRecord]:
        """Those that were open in any of the windows, oldest first."""
        first, last = self.starts[0], self.starts[-1]
        return [
            incident
            for incident in self._store.incidents.all()
            if incident.opened_window <= last and (incident.closed_window is None or incident.closed_window >= first)
        ]

    @property
    def open_incidents(self) -> list[IncidentRecord]:
        """Those that were still open after the last window: pages first, then the urgent, then the newest."""
        still_open = [
            incident
            for incident in reversed(self.incidents)
            if incident.closed_window is None or incident.closed_window > self.starts[-1]
        ]
        return sorted(still_open, key=lambda incident: (not incident.pages, incident.action not in _URGENT_ACTIONS))

    @cached_property
    def retrains(self) -> list[RetrainRecord]:
        """Those that were decided in any of the windows, oldest first."""
        first, last = self.starts[0], self.starts[-1]
        return [retrain for retrain in self._store.retrains.all() if first <= retrain.window_start <= last]

    @property
    def heats(self) -> list[Heat]:
        """For each window, every column's status and PSI."""
        return self.excerpts.heats(self.starts)

    @cached_property
    def performance(self) -> Performance | None:
        """None if the monitor has no labels, or no model."""
        label = self._monitor.label
        if not label:
            return None
        # The store does not record the task, so each task's headline metric is tried.
        for metric in HEADLINE_METRICS:
            realised = self.series("", label, metric)
            if not realised.is_empty:
                return Performance(metric, realised, estimated=self.series("", label, f"estimated_{metric}"))
        return None

    def latest_distance(self, column: str) -> Distance | None:
        """How far a column stands from the reference in the monitor's newest window, even if that is after these."""
        latest = self._store.results.latest()
        assert latest is not None  # there is at least one window
        psi = self.excerpts.series([latest.window_start], "", column, "psi").latest_value
        return None if psi is None else Distance(latest.window_start, psi)

    def series(self, segment: str, column: str, metric: str) -> MetricSeries:
        return self.excerpts.series(self.starts, segment, column, metric)

    def profiles(self, start: datetime) -> ProfilePair | None:
        """None if the window is not among these, had no rows, or no longer has its profile."""
        if start not in self.starts:
            return None
        baseline = self.windows[self.starts.index(start)].baseline
        profile = self._store.measurements.find_profile(baseline, start)
        if profile is None or not profile.rows[0]:
            return None
        return ProfilePair(self.excerpts.reference(baseline), profile)
