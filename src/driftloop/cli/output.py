"""Tables, JSON, CSV and progress bars. Users' text is never read as markup, a formula or a control code."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from driftloop.cli.options import OutputFormat
from driftloop.errors import InputError

T = TypeVar("T")
Row = Mapping[str, object]

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
_WIDTH_WITHOUT_TERMINAL = 140
_UNWRAPPED_COLUMNS = ("incident_id", "opened", "closed", "severity", "resolution", "kind", "status")
_STYLES = {
    "ok": "green",
    "warning": "yellow",
    "alert": "bold red",
    "page": "bold red",
    "notice": "yellow",
    "stale": "bold red",
    "failed": "bold red",
    "not_evaluated": "dim",
}


def progress(items: Iterable[T], activity: str, total: int) -> Iterable[T]:
    """Pass the items through, with a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    return track(items, activity, total, console=_console(stderr=True), transient=True)


def print_text(text: str, *, stderr: bool = False) -> None:
    _console(stderr=stderr).print(_printable(text), soft_wrap=True)


def write_file(path: Path, text: str) -> None:
    """Write the file, and say so on standard error."""
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
    print_text(f"Wrote {path}", stderr=True)


def print_rows(rows: Iterable[Row], columns: Sequence[str], output_format: OutputFormat) -> None:
    """Print rows in any format. JSON and CSV are streamed, so there may be more rows than fit in memory."""
    if output_format == "json":
        _print_json(rows)
    elif output_format == "csv":
        _print_csv(rows, columns)
    else:
        print_table(rows, columns)


def print_table(rows: Iterable[Row], columns: Sequence[str], title: str = "") -> None:
    """Print these columns of the rows, aligned for people to read."""
    table = Table(title=Text(title, "bold"), title_justify="left", box=None, pad_edge=False, header_style="underline")
    for name in columns:
        table.add_column(Text(name), overflow="fold", no_wrap=name in _UNWRAPPED_COLUMNS)
    for row in rows:
        table.add_row(*(_table_cell(row.get(name)) for name in columns))
    console = _console(stderr=False)
    with console.capture() as captured:
        console.print(table)
    # Rich pads every line to the table's width.
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def _print_json(rows: Iterable[Row]) -> None:
    sys.stdout.write("[")
    separator = "\n"
    for row in rows:
        sys.stdout.write(separator + json.dumps(row, default=_iso_time, allow_nan=False))
        separator = ",\n"
    sys.stdout.write("\n]\n")


def _print_csv(rows: Iterable[Row], columns: Sequence[str]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow([_csv_cell(row[name]) for name in columns])


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return _iso_time(value)
    if isinstance(value, str) and _FORMULA_START.match(value):
        return f"'{value}"  # a spreadsheet would otherwise run it
    return value


def _table_cell(value: object) -> Text:
    if isinstance(value, datetime):
        return Text(f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00"))
    if isinstance(value, float):
        return Text(f"{value:.4g}")
    text = "" if value is None else _printable(str(value))
    return Text(text, _STYLES.get(text, ""))


def _iso_time(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def _printable(text: str) -> str:
    return _CONTROL_CODES.sub("?", text)


def _console(*, stderr: bool) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _WIDTH_WITHOUT_TERMINAL
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)
