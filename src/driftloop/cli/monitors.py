"""Commands that work on a monitor."""

import sys
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from driftloop.cli.options import fail_on_alert, moment, monitor_file, open_monitor

if TYPE_CHECKING:
    from driftloop.pipeline.context import RunContext

_note = click.option("--note", help="Stored with the incident.")


@click.command()
@monitor_file
@click.option("--until", metavar="TIME", callback=moment, help="The run's clock; the logs are complete up to it.")
@click.option(
    "--restate-from", metavar="TIME", callback=moment, help="Measure again from here, on the current baseline."
)
@fail_on_alert
def run(monitor: Path, until: datetime | None, restate_from: datetime | None, fail_on_alert: bool) -> None:
    """Do every window that is due, without Airflow."""
    with open_monitor(monitor) as context:
        from driftloop.pipeline import run as pipeline

        before = context.store.results.latest()
        try:
            pipeline.run(context, until, restate_from)
        finally:
            alerted = summarise(context, before and before.window_end)
    sys.exit(1 if alerted and fail_on_alert else 0)


def summarise(context: "RunContext", since: datetime | None) -> bool:
    """Print what the windows from that time showed. Returns whether any of them, or the newest of all, is in alert."""
    from driftloop.cli.output import say, show

    latest, name = context.store.results.latest(), context.monitor.name
    if latest is None:
        return False
    statuses = Counter(row["status"] for row in context.store.views.rows("windows", since))
    counts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in statuses.most_common())
    say(f"{name}: {statuses.total()} new windows ({counts})" if statuses else f"{name}: no new window is due")
    incidents = [
        row | {"opened": row["opened_window"], "closed": row["closed_window"] or "open"}
        for row in context.store.views.rows("incidents")
        if since is None or row["closed_window"] is None or row["closed_window"] >= since
    ]
    if incidents:
        show(incidents[-20:], ("incident_id", "opened", "closed", "kind", "summary"), "\nIncidents")
    if retrains := list(context.store.views.rows("retrains", since)):
        show(retrains, ("window_start", "outcome", "champion_version", "challenger_version", "reason"), "\nRetrains")
    say(f"\nDecision for {context.monitor.calendar.name(latest.window_start)}: {latest.action}. {latest.reason}")
    return bool(statuses["alert"] or latest.status == "alert")


@click.command()
@monitor_file
@click.argument("incident")
@_note
def acknowledge(monitor: Path, incident: str, note: str | None) -> None:
    """Record that someone is looking into an incident."""
    from driftloop.pipeline import incidents

    with open_monitor(monitor) as context:
        incidents.acknowledge(context, incident, note)
    click.echo(f"Acknowledged {incident}.")


@click.command()
@monitor_file
@click.argument("incident")
@_note
def accept(monitor: Path, incident: str, note: str | None) -> None:
    """Accept an incident as the new normal, which makes a new baseline."""
    from driftloop.pipeline import incidents

    with open_monitor(monitor) as context:
        start, end = map(context.monitor.calendar.name, incidents.accept(context, incident, note))
    click.echo(f"Closed {incident}. The new baseline's reference runs from {start} to {end}.")
