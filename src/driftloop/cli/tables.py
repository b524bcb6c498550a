"""Commands that print rows."""

import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from driftloop.cli.options import fail_on_alert, format_option, moment, monitor_file, open_monitor, output_file


@click.command()
@monitor_file
@click.argument("view")
@format_option("json")
def export(monitor: Path, view: str, form: str) -> None:
    """Print a view: fleet, windows, metrics, signals, validations, incidents, decisions or retrains."""
    from driftloop.cli.output import write

    with open_monitor(monitor) as context:
        view = view.removeprefix("v_")
        columns = context.store.views.columns(view)
        write(context.store.views.rows(view), columns, form)


@click.command()
@click.argument("reference", type=click.Path(path_type=Path))
@click.argument("current", type=click.Path(path_type=Path))
@format_option("table")
@click.option("--categorical", multiple=True, metavar="COLUMN", help="Treat a numeric column as levels.")
@click.option("--check", "checks", multiple=True, metavar="NAME", help="Add a multivariate detector.")
@click.option("--bins", type=int, default=10, show_default=True, help="For PSI and the other binned distances.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The CSV files' decimal mark, where it is ambiguous.")
@click.option("--html", type=output_file, help="Also write a report to this file.")
@fail_on_alert
def compare(reference: Path, current: Path, form: str, html: Path | None, fail_on_alert: bool, **options: Any) -> None:
    """Compare two Parquet, CSV or JSON Lines files."""
    from driftloop.cli.output import save, show, write
    from driftloop.pipeline.compare import SHOWN, comparison

    found = comparison(reference, current, **options)
    if html:
        save(html, found.html(f"{current.name} against {reference.name}"))
    if form == "table":
        show(found.columns(), ("column", "status", *SHOWN, "reason"))
        if detectors := [row._asdict() for row in found.detectors()]:
            show(detectors, ("metric", "value", "center", "status", "reason"), "\nDetectors")
    else:
        write((row._asdict() for row in found.rows), found.rows[0]._fields, form)
    sys.exit(1 if fail_on_alert and any(row.status == "alert" for row in found.rows) else 0)


@click.command()
@monitor_file
@click.option("--output", "-o", type=output_file, help="Default: the monitor's name, with .html.")
@click.option("--until", metavar="TIME", callback=moment, help="Show the windows before this.")
def report(monitor: Path, output: Path | None, until: datetime | None) -> None:
    """Write a monitor's results as one HTML file."""
    from driftloop.cli.output import save
    from driftloop.report.pages import monitor_page

    with open_monitor(monitor) as context:
        name, clock = context.monitor.name, until and context.monitor.calendar.utc(until)
        save(output or Path(f"{name}.html"), monitor_page(context.store.database, name, clock))


@click.command()
@format_option("table")
@fail_on_alert
def status(form: str, fail_on_alert: bool) -> None:
    """Show every monitor in the store, worst first."""
    from driftloop.cli.output import say, show, write
    from driftloop.pipeline import environment
    from driftloop.report import pages
    from driftloop.store.database import Database

    with closing(Database(environment.store_url())) as database:
        rows = pages.fleet(database)
    incidents = [incident for row in rows for incident in row.pop("incidents")]
    for row in rows:
        found = row.pop("performance")
        known = [one.value for one in found.realised if one and one.value is not None] if found else []
        row |= {"metric": found and found.metric, "value": known[-1] if known else None}
    if form != "table":
        write(rows, list(rows[0]) if rows else [], form)
    elif rows:
        show(
            rows,
            (
                "monitor",
                "status",
                "last_window_end",
                "open_incidents",
                "action",
                "metric",
                "value",
                "last_retrain_outcome",
            ),
        )
        if incidents:
            show(incidents, ("incident_id", "kind", "summary"), "\nOpen incidents")
    else:
        say(f"No monitor has run on the store at {database}.")
    sys.exit(1 if fail_on_alert and any(row["status"] in ("alert", "stale") for row in rows) else 0)
