"""Gathers what the pages and the report show. It needs only the store, not the monitor's file or its warehouse."""

import json
import math
from collections.abc import Container, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from driftloop.core.data.results import Heat
from driftloop.errors import InputError
from driftloop.queries.excerpts import Excerpts
from driftloop.report import charts, render
from driftloop.report.words import MARKS
from driftloop.store import monitors
from driftloop.store.database import Database
from driftloop.store.incidents import Incidents
from driftloop.store.measurements import Measurements
from driftloop.store.views import Views

WINDOWS = 400  # on one page
_HEADLINES = ("accuracy", "mae")
_TOLD_BEST = (*_HEADLINES, "mean", "rank_mean", "share:", "")
_MOST_LANES = 6
_DETAILED = 3


class Performance(NamedTuple):
    metric: str
    realised: list[Any]
    estimated: list[Any]


class Chart(NamedTuple):
    segment: str
    column: str
    metric: str
    rows: list[Any]
    signals: list[Any]
    window: datetime  # whose distribution is shown
    bars: list[charts.Bar]

    @property
    def alerts(self) -> set[datetime]:
        return {row.window_start for row in self.rows if row and row.status == "alert"}


class View:
    """A monitor's latest windows before a moment."""

    def __init__(self, database: Database, name: str, until: datetime | None = None, count: int = WINDOWS) -> None:
        self.name, self._scope, self._until = name, (database, name), until
        self._excerpts, self._views = Excerpts(*self._scope), Views(*self._scope)
        self._monitor, found = monitors.Monitors(*self._scope).get(), self._excerpts.windows(until, count + 1)
        if not found:
            raise InputError(f"{name} has judged no window{' by then' if until else ' yet'}; run it first")
        self.windows, self.older, self.zone = found[-count:], len(found) > count, self._monitor.timezone
        self.axis = charts.Axis([window.window_start for window in self.windows])

    @property
    def stale(self) -> bool:
        return not self._until and bool(self._monitor.stale_after and self._monitor.stale_after < datetime.now(UTC))

    @cached_property
    def incidents(self) -> list[dict[str, Any]]:
        first, last = self.axis.starts[0], self.axis.starts[-1]
        rows = self._views.rows("incidents")
        return [row for row in rows if row["opened_window"] <= last and (row["closed_window"] or last) >= first]

    @property
    def open_incidents(self) -> list[dict[str, Any]]:
        last = self.axis.starts[-1]
        found = [row for row in self.incidents if row["closed_window"] is None or row["closed_window"] > last]
        return sorted(found, key=lambda row: row["action"] in ("fix_data", "escalate", "retrain"))[::-1]

    @property
    def lanes(self) -> list[list[dict[str, Any]]]:
        """Incidents that overlap go one under another."""
        lanes: list[list[dict[str, Any]]] = []
        for row in self.incidents:
            free = (
                lane for lane in lanes if lane[-1]["closed_window"] and lane[-1]["closed_window"] < row["opened_window"]
            )
            if lane := next(free, None) or (lanes[-1] if len(lanes) == _MOST_LANES else None):
                lane.append(row)
            else:
                lanes.append([row])
        return lanes

    @cached_property
    def retrains(self) -> list[dict[str, Any]]:
        rows = self._views.rows("retrains", self.axis.starts[0])
        return [row for row in rows if row["window_start"] <= self.axis.starts[-1]]

    @property
    def heats(self) -> list[Heat]:
        return self._excerpts.heats(self.axis.starts)

    @cached_property
    def performance(self) -> Performance | None:
        for metric in _HEADLINES if self._monitor.label else ():
            if any(realised := self._excerpts.series(self.axis.starts, ("", self._monitor.label, metric))):
                estimated = self._excerpts.series(self.axis.starts, ("", self._monitor.label, f"estimated_{metric}"))
                return Performance(metric, realised, estimated)
        return None

    def column(self, name: str, window: datetime) -> Sequence[Any]:
        return self._excerpts.column(window, name)

    def chart(self, column: str, metric: str | None, segment: str, window: datetime | None) -> Chart:
        """By default, of the metric that last raised an alarm, in the window where it did."""
        signals = self._excerpts.signals(self.axis.starts, segment, column)
        alerts = [signal for signal in signals if signal.status == "alert" and metric in (None, signal.metric)]
        window = window or (alerts[-1].window_start if alerts else self.axis.starts[-1])
        if metric is None:
            known = [row for row in self.column(column, window) if row.segment == segment]
            candidates = [row.metric for row in known if _beyond(row)]
            candidates = (
                candidates or [s.metric for s in alerts if s.window_start == window] or [r.metric for r in known]
            )
            preferred = (one for start in _TOLD_BEST for one in candidates if one.startswith(start))
            metric = next(preferred, "count")
        rows = self._excerpts.series(self.axis.starts, (segment, column, metric))
        signals = [signal for signal in signals if signal.metric == metric]
        return Chart(segment, column, metric, rows, signals, window, self._bars(column, window))

    def _bars(self, column: str, start: datetime) -> list[charts.Bar]:
        number = next((window.baseline for window in self.windows if window.window_start == start), None)
        profile = Measurements(*self._scope).profile_on(number, start) if number else None
        if number is None or profile is None or not profile.rows[0]:
            return []
        reference = self._excerpts.reference(number)
        return charts.distribution(reference, profile, column) if column in reference.schema.index else []

    def details(self, incident: dict[str, Any]) -> tuple[list[dict[str, Any]], Chart | None]:
        """Its findings, and the chart that shows it best: in the column's own units, if that has left its limits."""
        findings: list[dict[str, Any]] = []
        for one in json.loads(incident["evidence"]):
            told = (
                one["finding"] == old["finding"] or all(one[k] == old[k] for k in ("segment", "column", "metric"))
                for old in findings
            )
            findings += [] if any(told) else [one]
        lead = next((one for one in findings if one["column"] == (incident["top_column"] or "")), None)
        if lead is None:
            return findings, None
        window = min(incident["last_off_window"], self.axis.starts[-1])
        means = self._excerpts.series([window], (lead["segment"], lead["column"], "mean"))
        plain = lead["metric"].startswith(("rank_", "out_of_range", "extreme")) and means[0] and _beyond(means[0])
        chart = self.chart(lead["column"], "mean" if plain else lead["metric"], lead["segment"], window)
        return findings, chart if any(chart.rows) else None


def _beyond(row: Any) -> bool:
    limits = [
        -math.inf if row.lower_limit is None else row.lower_limit,
        math.inf if row.upper_limit is None else row.upper_limit,
    ]
    return row.status == "alert" and row.value is not None and not limits[0] <= row.value <= limits[1]


def fleet(database: Database, names: Container[str] | None = None) -> list[dict[str, Any]]:
    """Every monitor, or those named, worst first."""
    found = []
    for name in (name for name in monitors.names(database) if names is None or name in names):
        (row,) = Views(database, name).rows("fleet")
        view = View(database, name, count=30) if row["last_window_end"] else None
        incidents = view.open_incidents if view and row["open_incidents"] else []
        found.append(row | {"incidents": incidents, "performance": view and view.performance})
    return sorted(found, key=lambda row: (list(MARKS).index(row["status"]), -row["open_incidents"]))


def monitor_page(database: Database, name: str, until: datetime | None = None, **links: str) -> str:
    """Without links it is the report, which must hold the evidence itself."""
    view = View(database, name, until)
    shown = [] if links else (view.open_incidents or view.incidents[::-1])[:_DETAILED]
    return render("monitor", view=view, until=until, details=[(one, *view.details(one)) for one in shown], **links)


def column_page(
    database: Database, name: str, column: str, metric: str | None, segment: str, window: datetime | None, **links: str
) -> str:
    view = View(database, name)
    if window and window < view.axis.starts[0]:
        view = View(database, name, window + timedelta(seconds=1))
    chart = view.chart(column, metric, segment, window)
    rows = view.column(column, chart.window)
    if not rows and not any(chart.rows):
        raise InputError(f"{name} has no results for a column {column!r}; choose one on its page")
    metrics = [row.metric for row in rows if not row.segment and not row.metric.startswith(("count:", "bucket:"))]
    segments = [row for row in rows if row.segment]
    return render("column", view=view, chart=chart, metrics=metrics, segments=segments, **links)


def incident_page(database: Database, name: str, incident_id: str, may_edit: bool, **links: str) -> str:
    responses, size = (
        Incidents(database, name),
        timedelta(seconds=monitors.Monitors(database, name).get().window_seconds),
    )
    stored = responses.incident(incident_id)
    count = min((stored.last_off_window - stored.estimated_start) // size + 35, WINDOWS)
    view = View(database, name, stored.last_off_window + 6 * size, count)
    incident = next(row for row in view.incidents if row["incident_id"] == incident_id)
    findings, chart = view.details(incident)
    return render(
        "incident", view=view, incident=incident, findings=findings, chart=chart, may_edit=may_edit,
        accepting=incident_id in responses.to_accept(), **links,
    )  # fmt: skip
