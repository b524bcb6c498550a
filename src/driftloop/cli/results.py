"""Commands that show results: those in the store, or those of comparing two files."""

import sys
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from driftloop.cli.monitor_context import open_monitor
from driftloop.cli.options import OutputFormat, fail_on_alert, format_option, monitor_file, output_file, time_option

if TYPE_CHECKING:
    from driftloop.cli.output import Row
    from driftloop.core.data.results import MetricRow
    from driftloop.queries.fleet import MonitorSummary

_STATUS_COLUMNS = (
    "monitor",
    "status",
    "severity",
    "last_window_end",
    "open_incidents",
    "action",
    "metric",
    "value",
    "last_retrain_outcome",
)


@click.command()
@format_option("table")
@fail_on_alert
def status(output_format: OutputFormat, fail_on_alert: bool) -> None:
    """Show every monitor in the store, worst first."""
    from driftloop.cli.output import print_rows, print_text
    from driftloop.pipeline import environment
    from driftloop.queries.fleet import fleet
    from driftloop.store.database import Database

    with closing(Database(environment.store_url())) as database:
        monitors = fleet(database)
    if output_format != "table":
        rows = [_status_row(monitor) for monitor in monitors]
        print_rows(rows, list(rows[0]) if rows else [], output_format)
    elif monitors:
        _print_status_tables(monitors)
    else:
        print_text(f"No monitor has run on the store at {database}.")
    if fail_on_alert and any(monitor.state.status in ("alert", "stale") for monitor in monitors):
        sys.exit(1)


def _status_row(monitor: "MonitorSummary") -> "Row":
    """The monitor's row of v_fleet, with its headline metric and that metric's latest value."""
    performance = monitor.performance
    return {
        **monitor.state._asdict(),
        "metric": performance.metric if performance else None,
        "value": performance.realised.latest_value if performance else None,
    }


def _print_status_tables(monitors: Sequence["MonitorSummary"]) -> None:
    from driftloop.cli.output import print_table

    print_table([_status_row(monitor) for monitor in monitors], _STATUS_COLUMNS)
    incidents = [incident for monitor in monitors for incident in monitor.open_incidents]
    if incidents:
        pages_first = [incident._asdict() for incident in sorted(incidents, key=lambda incident: not incident.pages)]
        print_table(pages_first, ("incident_id", "severity", "kind", "summary"), "\nOpen incidents")


@click.command()
@monitor_file
@click.argument("view")
@format_option("json")
def export(monitor: Path, view: str, output_format: OutputFormat) -> None:
    """Print a view of a monitor's results.

    VIEW is fleet, windows, metrics, signals, validations, suite_results, incidents, events, decisions or retrains.
    """
    from driftloop.cli.output import print_rows

    view = view.removeprefix("v_")
    with open_monitor(monitor) as context:
        views = context.store.views
        print_rows(views.rows(view), views.columns(view), output_format)


@click.command()
@monitor_file
@click.option("--output", "-o", type=output_file, help="Default: the monitor's name, with .html.")
@time_option("--until", help="Show the windows before this.")
def report(monitor: Path, output: Path | None, until: datetime | None) -> None:
    """Write a monitor's results as one HTML file."""
    from driftloop.cli.output import write_file
    from driftloop.report.pages import monitor_page

    with open_monitor(monitor) as context:
        name = context.monitor.name
        until_utc = context.monitor.calendar.utc(until) if until else None
        write_file(output or Path(f"{name}.html"), monitor_page(context.store.database, name, until_utc))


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
def compare(
    reference: Path,
    current: Path,
    output_format: OutputFormat,
    categorical: Sequence[str],
    checks: Sequence[str],
    bins: int,
    decimal: str | None,
    html: Path | None,
    fail_on_alert: bool,
) -> None:
    """Compare two Parquet, CSV or JSON Lines files."""
    from driftloop.cli.output import print_rows, write_file
    from driftloop.core.data.results import MetricRow
    from driftloop.pipeline.compare import comparison

    result = comparison(reference, current, categorical=categorical, bins=bins, decimal=decimal, checks=checks)
    if html:
        from driftloop.report.comparison import comparison_report

        title = f"{current.name} against {reference.name}"
        write_file(html, comparison_report(title, result.rows, result.reference, result.profile))
    if output_format == "table":
        _print_comparison_tables(result.rows)
    else:
        print_rows((row._asdict() for row in result.rows), MetricRow._fields, output_format)
    if fail_on_alert and any(row.status == "alert" for row in result.rows):
        sys.exit(1)


def _print_comparison_tables(rows: Sequence["MetricRow"]) -> None:
    from driftloop.cli.output import print_table
    from driftloop.queries.comparison import SUMMARY_METRICS, column_summaries, detector_rows

    columns = [{**summary.metrics, **summary._asdict()} for summary in column_summaries(rows)]
    print_table(columns, ("column", "status", *SUMMARY_METRICS, "reason"))
    detectors = [row._asdict() for row in detector_rows(rows)]
    if detectors:
        print_table(detectors, ("metric", "value", "center", "status", "reason"), "\nDetectors")
