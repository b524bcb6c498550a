"""One function for each page: it runs the page's queries and returns its HTML."""

from collections.abc import Mapping
from datetime import datetime

from driftloop.queries.details import column_detail, incident_detail
from driftloop.queries.fleet import WORST_FIRST, fleet
from driftloop.queries.history import MonitorHistory
from driftloop.report.links import NO_LINKS, Links
from driftloop.report.rendering import render
from driftloop.store.database import Database
from driftloop.store.incidents import Incidents

_MAX_DETAILED_INCIDENTS = 3


def fleet_page(database: Database, links_by_monitor: Mapping[str, Links]) -> str:
    """A table of the monitors that `links_by_monitor` names."""
    monitors = fleet(database, names=links_by_monitor)
    return render("fleet", monitors=monitors, links_by_monitor=links_by_monitor, statuses=WORST_FIRST)


def monitor_page(database: Database, name: str, until: datetime | None = None, links: Links = NO_LINKS) -> str:
    """A monitor's timeline, performance, columns, incidents and retrains.

    Without links it is the standalone report, which also holds the evidence for the main incidents.
    """
    history = MonitorHistory(database, name, until)
    details = []
    if links is NO_LINKS:
        pages_first = sorted(
            history.incidents, key=lambda incident: (incident.pages, incident.opened_window), reverse=True
        )
        incidents = history.open_incidents or pages_first
        details = [incident_detail(history, incident) for incident in incidents[:_MAX_DETAILED_INCIDENTS]]
    return render("monitor", history=history, details=details, links=links)


def column_page(
    database: Database,
    name: str,
    column: str,
    metric: str | None = None,
    segment: str = "",
    window: datetime | None = None,
    links: Links = NO_LINKS,
) -> str:
    """A column's control chart, distribution and segments. By default they show its latest alert."""
    history = MonitorHistory.reaching(database, name, window)
    detail = column_detail(history, column, metric, segment, window)
    return render("column", history=history, detail=detail, links=links)


def incident_page(database: Database, name: str, incident_id: str, may_edit: bool, links: Links = NO_LINKS) -> str:
    """An incident with its events and evidence, and the form to respond to it if the reader `may_edit`."""
    history = MonitorHistory.around_incident(database, name, incident_id)
    incident = next(incident for incident in history.incidents if incident.incident_id == incident_id)
    return render(
        "incident",
        history=history,
        detail=incident_detail(history, incident),
        may_edit=may_edit,
        events=Incidents(database, name).events(incident_id),
        links=links,
    )


def message_page(message: str) -> str:
    """A page that holds only a message, such as an error's."""
    return render("message", message=message)
