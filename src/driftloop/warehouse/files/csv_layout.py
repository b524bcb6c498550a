"""Detects how a CSV file was saved: its separator, where its header is, and how it writes numbers."""

import csv
import gzip
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from driftloop.errors import InputError
from driftloop.warehouse.files.csv_numbers import detect_decimal_mark, needs_rewriting

_SEPARATORS = ";\t|,"
_HEAD_LINES = 500  # that the layout is detected from
_MAX_LINE_LENGTH = 2_000_000  # so that a file with no line ends is not read whole
_HEADER_FILL = 0.7  # a header fills at least this share of the cells that the fullest row does; a title, one or two

Row = list[str]


class CsvLayout(NamedTuple):
    """All that is needed to read a CSV file. Files with equal layouts are read together."""

    separator: str
    rows_before_header: int
    names: tuple[str, ...]
    decimal: str
    formatted_columns: frozenset[str]  # whose numbers may not be written as plain 1234.5
    blank_columns: frozenset[str]  # with no name and no values, as a separator at the end of each line makes
    has_lines_of_spaces: bool
    has_mixed_line_ends: bool


class _Split(NamedTuple):
    """A file's first lines, split at one separator."""

    separator: str
    rows: list[Row]
    width: int  # the commonest number of cells in a row that is not blank
    rows_of_that_width: int


def detect_layout(path: Path, decimal: str | None) -> CsvLayout:
    """A file's layout, from its first lines. `decimal` is its decimal mark, or None to detect that too."""
    try:
        lines = _first_lines(path)
        split = _best_split(lines)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (csv.Error, OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read as CSV: {error}. Check that it is one") from None
    header_index = _find_header(path, split)
    header, *body = split.rows[header_index:]
    names = _column_names(path, header, line_number=header_index + 1)
    cells = _cells_by_column(names, body)
    decimal = decimal or detect_decimal_mark(path, split.separator, cells)
    return CsvLayout(
        separator=split.separator,
        rows_before_header=header_index,
        names=names,
        decimal=decimal,
        formatted_columns=frozenset(name for name in names if needs_rewriting(cells[name], decimal)),
        blank_columns=_blank_columns(header, cells),
        has_lines_of_spaces=split.width > 1 and any(map(_is_line_of_spaces, body)),
        has_mixed_line_ends=_has_mixed_line_ends(lines),
    )


def _first_lines(path: Path) -> list[str]:
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    with open_file(path, "rt", encoding="utf-8-sig", newline="") as file:
        lines = iter(lambda: file.readline(_MAX_LINE_LENGTH), "")
        return list(islice(lines, _HEAD_LINES))


def _best_split(lines: list[str]) -> _Split:
    """Prefer a separator that gives several columns, then the most rows of one width, and then the comma."""
    splits = [_split(lines, separator) for separator in _SEPARATORS]
    return max(splits, key=lambda split: (split.width > 1, split.rows_of_that_width, split.separator == ","))


def _split(lines: list[str], separator: str) -> _Split:
    rows = list(csv.reader(lines, delimiter=separator))
    rows_by_width = Counter(len(row) for row in rows if _count_filled(row))
    width = max(rows_by_width, key=lambda width: (rows_by_width[width], width), default=0)
    return _Split(separator, rows, width, rows_by_width[width])


def _find_header(path: Path, split: _Split) -> int:
    """The index of the first row that is about as full as the data, which passes over titles and blank rows."""
    filled = [_count_filled(row) if len(row) == split.width else 0 for row in split.rows]
    if not any(filled):
        raise InputError(f"{path} has no header; its first row should name the columns")
    fullest = max(filled)
    needed = max(_HEADER_FILL * fullest, 2) if fullest > 1 else 1
    return next(index for index, count in enumerate(filled) if count >= needed)


def _column_names(path: Path, header: Row, line_number: int) -> tuple[str, ...]:
    """The header's names. A column that has none is named after its position."""
    names = tuple(cell.strip() or f"_{index}" for index, cell in enumerate(header))
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise InputError(
                f"{path} has two columns named {name!r} in line {line_number}; rename one, or add a header"
            )
    return names


def _cells_by_column(names: tuple[str, ...], body: list[Row]) -> dict[str, set[str]]:
    """Each column's distinct values, from the rows that have a cell for every column."""
    complete_rows = [row for row in body if len(row) == len(names)]
    return {name: {row[index].strip() for row in complete_rows} for index, name in enumerate(names)}


def _blank_columns(header: Row, cells: dict[str, set[str]]) -> frozenset[str]:
    unnamed = [name for name, heading in zip(cells, header, strict=True) if not heading.strip()]
    return frozenset(name for name in unnamed if not any(cells[name]))


def _count_filled(row: Row) -> int:
    return len([cell for cell in row if cell.strip()])


def _is_line_of_spaces(row: Row) -> bool:
    return len(row) == 1 and not row[0].strip()


def _has_mixed_line_ends(lines: list[str]) -> bool:
    ends_in_crlf = [line.endswith("\r\n") for line in lines if line.endswith("\n")]
    return any(ends_in_crlf) and not all(ends_in_crlf)
