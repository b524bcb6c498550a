"""Commands that run a monitor, and that answer its incidents."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from driftloop.cli.monitor_context import open_monitor
from driftloop.cli.options import fail_on_alert, monitor_file, time_option

if TYPE_CHECKING:
    from driftloop.store.store import Store

_note_option = click.option("--note", help="Stored with the incident.")


@click.command()
@monitor_file
@time_option("--until", help="The run's clock; the logs are complete up to it.")
@time_option("--restate-from", help="Measure again from here, on the current baseline.")
@fail_on_alert
def run(monitor: Path, until: datetime | None, restate_from: datetime | None, fail_on_alert: bool) -> None:
    """Do every window that is due, without Airflow."""
    with open_monitor(monitor) as context:
        from driftloop.cli.summaries import print_run_summary
        from driftloop.pipeline.run import run as run_pipeline

        previous = context.store.results.latest()
        since = previous.window_end if previous else None
        try:
            run_pipeline(context, until, restate_from)
        finally:
            print_run_summary(context, since)
        if fail_on_alert and _has_alert(context.store, since):
            sys.exit(1)


def _has_alert(store: "Store", since: datetime | None) -> bool:
    """Whether any new window is in alert, or the newest of all if there is no new one."""
    windows = store.results.since(since) or store.results.before(None, limit=1)
    return any(window.status == "alert" for window in windows)


@click.command()
@monitor_file
@click.argument("incident")
@_note_option
def acknowledge(monitor: Path, incident: str, note: str | None) -> None:
    """Record that someone is looking into an incident."""
    from driftloop.pipeline import incidents

    with open_monitor(monitor) as context:
        incidents.acknowledge(context.store, incident, note)
    click.echo(f"Acknowledged {incident}.")


@click.command()
@monitor_file
@click.argument("incident")
@_note_option
def accept(monitor: Path, incident: str, note: str | None) -> None:
    """Accept an incident as the new normal, which makes a new baseline."""
    from driftloop.pipeline import incidents

    with open_monitor(monitor) as context:
        period = incidents.accept(context, incident, note)
    calendar = context.monitor.calendar
    start, end = calendar.name(period.start), calendar.name(period.end)
    click.echo(f"Closed {incident}. The new baseline's reference runs from {start} to {end}.")
