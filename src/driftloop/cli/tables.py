"""Commands that print rows."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from driftloop.cli.options import fail_on_alert, format_option, monitor_file, open_session

_SHOWN = ("psi", "js", "ks", "mean_change_pct", "missing_rate")
_WORST_FIRST = ("alert", "warning", "not_evaluated", "ok")


@click.command()
@monitor_file
@click.argument("view")
@format_option("json")
def export(monitor: Path, view: str, form: str) -> None:
    """Print a view: windows, metrics, signals, validations, incidents, decisions or retrains."""
    from driftloop.cli.output import write

    with open_session(monitor) as session:
        view = view.removeprefix("v_")
        columns = session.views.columns(view)
        write(session.views.rows(view), columns, form)


@click.command()
@click.argument("reference", type=click.Path(path_type=Path))
@click.argument("current", type=click.Path(path_type=Path))
@format_option("table")
@click.option("--categorical", multiple=True, metavar="COLUMN", help="Treat a numeric column as levels.")
@click.option("--check", "checks", multiple=True, metavar="NAME", help="Add a multivariate detector.")
@click.option("--bins", type=int, default=10, show_default=True, help="For PSI and the other binned distances.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The CSV files' decimal mark, where it is ambiguous.")
@fail_on_alert
def compare(reference: Path, current: Path, form: str, fail_on_alert: bool, **options: Any) -> None:
    """Compare two Parquet, CSV or JSON Lines files."""
    from driftloop.cli.output import show, write
    from driftloop.pipeline.compare import compare_rows

    rows = [row._asdict() for row in compare_rows(reference, current, **options)]
    if form == "table":
        by_column: dict[str, dict[str, Any]] = defaultdict(dict)
        for row in (row for row in rows if row["column_name"]):
            verdict = {"column": row["column_name"], "status": row["status"], "reason": row["reason"]}
            by_column[row["column_name"]] |= verdict if row["metric"] == "verdict" else {row["metric"]: row["value"]}
        ranked = sorted(by_column.values(), key=lambda row: (_WORST_FIRST.index(row["status"]), -(row.get("psi") or 0)))
        show(ranked, ("column", "status", *_SHOWN, "reason"))
        if detectors := [row for row in rows if not row["column_name"]]:
            show(detectors, ("metric", "value", "center", "status", "reason"), "\nDetectors")
    else:
        write(rows, list(rows[0]), form)
    sys.exit(1 if fail_on_alert and any(row["status"] == "alert" for row in rows) else 0)
