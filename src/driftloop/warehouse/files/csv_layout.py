"""How a CSV file was saved: its separator, where its header is, and how it writes numbers."""

import csv
import gzip
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from driftloop.errors import InputError

_HEAD_LINES = 500
_MAX_LINE = 2_000_000
_GROUPED = {".": r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", ",": r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"}
_SPACED = "[+-]?[1-9]\\d{0,2}([ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]\\d{3})+([.,]\\d+)?"
_PLAIN = {".": r"[+-]?\d*\.\d+([eE][+-]?\d+)?", ",": r"[+-]?\d*,\d+([eE][+-]?\d+)?"}


class Layout(NamedTuple):
    separator: str
    skip: int
    names: tuple[str, ...]
    decimal: str
    respelt: frozenset[str]  # columns whose numbers are not written as plain 1234.5
    blank: frozenset[str]  # columns with no name and no values, as a separator at the end of each line makes
    padded: bool  # some lines hold only spaces
    mixed: bool  # lines end in more than one way

    def plain_number(self, name: str, sql: str) -> str:
        if name not in self.respelt:
            return sql
        number = "|".join((_GROUPED[self.decimal], _SPACED, _PLAIN[self.decimal])).replace("'", "''")
        digits = f"replace(regexp_replace({sql}, '[^0-9eE+{self.decimal}-]', '', 'g'), ',', '.')"
        return f"CASE WHEN regexp_full_match(TRIM({sql}), '{number}') THEN {digits} ELSE {sql} END"


def inspect(path: Path, decimal: str | None) -> Layout:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            lines = list(islice(iter(lambda: file.readline(_MAX_LINE), ""), _HEAD_LINES))
        tables = {separator: list(csv.reader(lines, delimiter=separator)) for separator in ";\t|,"}
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (csv.Error, OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read as CSV: {error}. Check that it is one") from None
    shapes = {separator: _shape(rows) for separator, rows in tables.items()}
    separator = max(shapes, key=lambda separator: (shapes[separator][1] > 1, shapes[separator][0], separator == ","))
    rows, width = tables[separator], shapes[separator][1]
    filled = [sum(bool(cell.strip()) for cell in row) if len(row) == width else 0 for row in rows]
    if not any(filled):
        raise InputError(f"{path} has no header; its first row should name the columns")
    # A title fills a cell or two of its row; a header fills nearly all that the data does.
    skip = next(index for index, count in enumerate(filled) if count >= min(max(0.7 * max(filled), 2), max(filled)))
    names = tuple(cell.strip() or f"_{index}" for index, cell in enumerate(rows[skip]))
    if twice := [name for name, count in Counter(name.casefold() for name in names).items() if count > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r} in line {skip + 1}; rename one, or add a header")
    body = [row for row in rows[skip + 1 :] if len(row) == width]
    cells = {name: {row[index].strip() for row in body} for index, name in enumerate(names)}
    decimal = decimal or _decimal(path, separator, cells)
    odd = re.compile(f"{_GROUPED[decimal]}|{_SPACED}")
    respelt = [name for name in names if decimal == "," or any(map(odd.fullmatch, cells[name]))]
    blank = [name for name, cell in zip(names, rows[skip], strict=True) if not cell.strip() and not any(cells[name])]
    padded = any(len(row) == 1 < width and not row[0].strip() for row in rows[skip:])
    mixed = len({line.endswith("\r\n") for line in lines if line.endswith("\n")}) > 1
    return Layout(separator, skip, names, decimal, frozenset(respelt), frozenset(blank), padded, mixed)


def _shape(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the commonest width, and that width."""
    widths = Counter(len(row) for row in rows if any(cell.strip() for cell in row))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _decimal(path: Path, separator: str, cells: dict[str, set[str]]) -> str:
    """1,234 could be either; any 1,5 or 0.25 in the file settles it."""
    fits = {
        mark: re.compile(f"{_PLAIN[mark]}|{_GROUPED[mark]}|{_SPACED.replace('[.,]', re.escape(mark))}") for mark in ".,"
    }
    metric_values = {
        (name, cell): {mark for mark, number in fits.items() if number.fullmatch(cell)}
        for name, values in cells.items()
        for cell in values
        if "," in cell or "." in cell
    }
    votes = Counter(next(iter(marks)) for marks in metric_values.values() if len(marks) == 1)
    if votes:
        return votes.most_common(1)[0][0]
    for name, cell in (
        found for found, marks in metric_values.items() if marks and ("," in found[1] or separator == ";")
    ):
        raise InputError(
            f"{path}: {cell!r} in column {name!r} could have a decimal mark or a thousands separator; "
            "set `decimal` to '.' or ',' beside the path (for compare, --decimal)"
        )
    return "."
