"""How a CSV file writes numbers: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from driftloop.errors import InputError

# Patterns for a number, by its decimal mark. DuckDB and Python both read them.
_PLAIN = {".": r"[+-]?\d*\.\d+([eE][+-]?\d+)?", ",": r"[+-]?\d*,\d+([eE][+-]?\d+)?"}
_GROUPED = {".": r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", ",": r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"}
# Thousands set apart by a space or an apostrophe, with either mark.
_SPACED = "[+-]?[1-9]\\d{0,2}([ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]\\d{3})+([.,]\\d+)?"

_NUMBER_WITH_MARK = {
    mark: re.compile(f"{_PLAIN[mark]}|{_GROUPED[mark]}|{_SPACED.replace('[.,]', re.escape(mark))}") for mark in ".,"
}


def detect_decimal_mark(path: Path, separator: str, cells: dict[str, set[str]]) -> str:
    """The file's decimal mark, by a vote of the cells that can be read only one way. `cells` are by column.

    1,234 could be either, and any 1,5 or 0.25 settles it. With no such cell, a file that leaves doubt is refused.
    """
    votes: Counter[str] = Counter()
    ambiguous = []
    for name, column_cells in cells.items():
        for cell in column_cells:
            marks = _possible_marks(cell)
            if len(marks) == 1:
                votes.update(marks)
            # 1.234 is taken as it stands, except among semicolons, which go with decimal commas.
            elif marks and ("," in cell or separator == ";"):
                ambiguous.append((name, cell))
    if votes:
        [(mark, _)] = votes.most_common(1)
        return mark
    if ambiguous:
        name, cell = ambiguous[0]
        raise InputError(
            f"{path}: {cell!r} in column {name!r} could have a decimal mark or a thousands separator; "
            "set `decimal` to '.' or ',' beside the path (for compare, --decimal)"
        )
    return "."


def needs_rewriting(cells: Iterable[str], decimal: str) -> bool:
    """Whether a column with these cells may write numbers in some other way than 1234.5."""
    if decimal == ",":
        return True
    with_thousands = re.compile(f"{_GROUPED[decimal]}|{_SPACED}")
    return any(map(with_thousands.fullmatch, cells))


def plain_number_sql(column: str, decimal: str) -> str:
    """DuckDB's SQL for a text column with its numbers rewritten like 1234.5, and its other values as they are."""
    pattern = "|".join((_GROUPED[decimal], _SPACED, _PLAIN[decimal])).replace("'", "''")
    rewritten = f"replace(regexp_replace({column}, '[^0-9eE+{decimal}-]', '', 'g'), ',', '.')"
    return f"CASE WHEN regexp_full_match(TRIM({column}), '{pattern}') THEN {rewritten} ELSE {column} END"


def _possible_marks(cell: str) -> list[str]:
    """The decimal marks under which a cell that has a point or a comma is a number."""
    if "," not in cell and "." not in cell:
        return []
    return [mark for mark, number in _NUMBER_WITH_MARK.items() if number.fullmatch(cell)]
