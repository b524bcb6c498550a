"""Tables, JSON, CSV and progress bars. Users' text is never read as markup, a formula or a control code."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from driftloop.errors import InputError

T = TypeVar("T")
Row = dict[str, Any]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {
    "ok": "green",
    "warning": "yellow",
    "alert": "bold red",
    "stale": "bold red",
    "failed": "bold red",
    "not_evaluated": "dim",
}


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 140)


def progress(items: Iterable[T], doing: str, total: int) -> Iterable[T]:
    return track(items, doing, total, console=console(stderr=True), transient=True) if sys.stderr.isatty() else items


def say(text: str, *, stderr: bool = False) -> None:
    console(stderr=stderr).print(_CONTROL.sub("?", text), soft_wrap=True)


def save(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
    say(f"Wrote {path}", stderr=True)


def _plain(value: Any) -> Any:
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value


def write(rows: Iterable[Row], columns: Sequence[str], form: str) -> None:
    if form == "json":
        sys.stdout.write("[")
        for index, row in enumerate(rows):
            sys.stdout.write(f"{',' if index else ''}\n{json.dumps(row, default=_plain, allow_nan=False)}")
        sys.stdout.write("\n]\n")
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_inert(_plain(row[name])) for name in columns] for row in rows)
    else:
        show(rows, columns)


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value) else value


def show(rows: Iterable[Row], columns: Sequence[str], title: str | None = None) -> None:
    table = Table(
        title=title and Text(title, "bold"), title_justify="left", box=None, pad_edge=False, header_style="underline"
    )
    for name in columns:
        table.add_column(
            Text(name), overflow="fold", no_wrap=name in ("incident_id", "opened", "closed", "kind", "status")
        )
    for row in rows:
        table.add_row(*(_cell(row.get(name)) for name in columns))
    with (terminal := console()).capture() as captured:
        terminal.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n", flush=True)


def _cell(value: Any) -> Text:
    if isinstance(value, datetime):
        return Text(f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00"))
    if isinstance(value, float):
        return Text(f"{value:.4g}")
    text = "" if value is None else _CONTROL.sub("?", str(value))
    return Text(text, _COLOURS.get(text, ""))
