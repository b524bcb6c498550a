"""Commands that run a monitor, and that answer its incidents."""

import getpass
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from driftloop.cli.monitor_context import open_monitor
from driftloop.cli.options import fail_on_alert, monitor_file, time_option

if TYPE_CHECKING:
    from driftloop.store.records import IncidentRecord, Response
    from driftloop.store.store import Store

_note_option = click.option("--note", help="Stored with the incident.")


@click.command()
@monitor_file
@time_option("--until", help="The run's clock, not in the future; the logs are complete up to it.")
@time_option("--restate-from", help="Measure the windows from here again.")
@fail_on_alert
def run(monitor: Path, until: datetime | None, restate_from: datetime | None, fail_on_alert: bool) -> None:
    """Do every window that is due, without Airflow."""
    with open_monitor(monitor) as context:
        from driftloop.cli.summaries import print_run_summary
        from driftloop.pipeline.run import run as run_pipeline
        from driftloop.pipeline.steps.profile import checked_until

        now = datetime.now(UTC)
        if until:
            checked_until(context.monitor, until, now)  # so that a refusal comes with no summary
        previous = context.store.results.latest()
        # Windows in the future are about to be removed, and any before them may be judged anew.
        since = previous.window_end if previous and previous.window_end <= now else None
        try:
            run_pipeline(context, until, restate_from)
        finally:
            print_run_summary(context, since)
        if fail_on_alert and _has_alert(context.store, since):
            sys.exit(1)


def _has_alert(store: "Store", since: datetime | None) -> bool:
    """Whether any new window is in alert. With no new window, whether the newest is and its page is still open."""
    if new_windows := store.results.since(since):
        return any(window.status == "alert" for window in new_windows)
    latest = store.results.latest()
    page_is_open = any(incident.pages for incident in store.incidents.all_open())
    return latest is not None and latest.status == "alert" and page_is_open


@click.command()
@monitor_file
@click.argument("incident")
@_note_option
def acknowledge(monitor: Path, incident: str, note: str | None) -> None:
    """Record that someone is looking into an incident."""
    _respond(monitor, incident, "acknowledged", note)
    click.echo(f"Acknowledged {incident}.")


@click.command()
@monitor_file
@click.argument("incident")
@_note_option
def accept(monitor: Path, incident: str, note: str | None) -> None:
    """Close an incident, and make its change the new normal."""
    record = _respond(monitor, incident, "accepted", note)
    click.echo(f"Accepted {incident}. Its change is normal from now on.")
    if record.redefined_column:
        click.echo("A later run fits a new baseline, once there are enough windows and no other incident is open.")


@click.command()
@monitor_file
@click.argument("incident")
@_note_option
def dismiss(monitor: Path, incident: str, note: str | None) -> None:
    """Close an incident as not worth raising."""
    _respond(monitor, incident, "dismissed", note)
    click.echo(f"Dismissed {incident}. The same change is not raised again; a different or larger one is.")


def _respond(monitor: Path, incident_id: str, response: "Response", note: str | None) -> "IncidentRecord":
    from driftloop.pipeline.incidents import respond

    with open_monitor(monitor) as context:
        return respond(context.store, incident_id, response, _user_name(), note)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user who has no name
        return f"uid {os.getuid()}"
