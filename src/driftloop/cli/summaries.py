"""What `run`, `status` and `demo` print of the store's results."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from driftloop.cli.output import Row, print_table, print_text
from driftloop.pipeline.context import RunContext
from driftloop.store.records import IncidentRecord, WindowRecord
from driftloop.store.retrains import RetrainRecord

_MAX_INCIDENTS = 20
_RETRAIN_COLUMNS = ("window_start", "outcome", "champion_version", "challenger_version", "reason")


def print_run_summary(context: RunContext, since: datetime | None) -> None:
    """Print the windows, incidents and retrains from a time on, and the newest decision."""
    store, monitor = context.store, context.monitor
    latest = store.results.latest()
    if latest is None:
        return
    print_text(f"{monitor.name}: {_count_statuses(store.results.since(since))}")

    incidents = store.incidents.all()
    retrains = store.retrains.all()
    if since is not None:
        incidents = [incident for incident in incidents if (incident.closed_window or since) >= since]
        retrains = [retrain for retrain in retrains if retrain.window_start >= since]
    if incidents:
        _print_incidents(incidents)
    if retrains:
        print_retrains(retrains)
    window_name = monitor.calendar.name(latest.window_start)
    print_text(f"\nDecision for {window_name}: {latest.action}. {latest.decision_reason}")


def _print_incidents(incidents: Sequence[IncidentRecord]) -> None:
    """Print those that page first. If there are too many, the open ones are kept, then pages, then the newest."""
    most_important_last = sorted(incidents, key=lambda incident: (incident.is_open, incident.pages))
    shown = sorted(
        most_important_last[-_MAX_INCIDENTS:], key=lambda incident: (not incident.pages, incident.incident_id)
    )
    rows = [incident_row(incident) for incident in shown]
    print_table(rows, ("incident_id", "severity", "kind", "closed", "resolution", "summary"), "\nIncidents")
    if left_out := len(incidents) - len(shown):
        print_text(f"And {left_out} more; `driftloop export MONITOR incidents` has them all.")


def _count_statuses(windows: Sequence[WindowRecord]) -> str:
    if not windows:
        return "no new window is due"
    statuses = Counter(window.status for window in windows)
    counts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in statuses.most_common())
    return f"{len(windows)} new windows ({counts})"


def incident_row(incident: IncidentRecord) -> Row:
    """An incident as a row of a table."""
    return {
        "incident_id": incident.incident_id,
        "opened": incident.opened_window,
        "closed": incident.closed_window or "open",
        "resolution": incident.resolution,
        "severity": incident.severity,
        "kind": incident.kind,
        "summary": incident.summary,
    }


def print_retrains(retrains: Sequence[RetrainRecord]) -> None:
    rows = [{name: getattr(retrain, name) for name in _RETRAIN_COLUMNS} for retrain in retrains]
    print_table(rows, _RETRAIN_COLUMNS, "\nRetrains")
