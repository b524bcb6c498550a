"""Arrow columns of any type as the two things a profile counts: numbers and levels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftloop.core.data.arrays import Bools, Floats, Ints

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)$"
_NEGATIVE = "^(?:\N{MINUS SIGN}(.+)|[(]([0-9.]+)[)]|([0-9.]+)-)$"  # as spreadsheets write them
_NO_NUMBER = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"])
_WHOLE = re.compile(r"-?\d+\.0+")
_RESPELT = r"[^ -~]|^ | $|^$|^(?i:true|false)$|^-?\d+\.0+$"  # all the text that `level` might change
_MIN_SCREENED_LEVELS = 500  # fewer are spelt in less time than it takes to compile that pattern
_DATE = re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]|$)")
MAX_LEVEL_LENGTH = 200  # bounds a profile's size where a column holds free text
_MAX_SHARE_OF_STRAY_TEXT = 0.1  # in a column of numbers that has no type
_INSPECTED_DATES = 50
_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e9)

EPOCH_SECONDS = (9.4e8, 2.2e9)  # from the year 2000 to 2039
# What a feed writes where it has no value.
PLACEHOLDER_LEVELS = frozenset(
    {"unknown", "unk", "undefined", "unspecified", "missing", "default", "error", "invalid", "not set", "(not set)"}
    | {"null", "none", "nan", "n/a", "na", "<na>", "#n/a", "\\n", "?", "-", "-1"}
)
PLACEHOLDER_NUMBERS = np.array([0, -1, -9, -99, -999, -9999, -99999, 999, 9999, 99999, 999999])
SPELLINGS = (str, str.lower, str.upper, str.title, str.capitalize)

ArrowColumn: TypeAlias = pa.ChunkedArray | pa.Array


def is_text(data_type: pa.DataType) -> bool:
    return pa.types.is_string(data_type) or pa.types.is_large_string(data_type) or pa.types.is_string_view(data_type)


def is_number(data_type: pa.DataType) -> bool:
    return pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_decimal(data_type)


def is_scalar(data_type: pa.DataType) -> bool:
    """Is it a number, text or a boolean, and so something that can be watched?"""
    if pa.types.is_dictionary(data_type):
        return is_scalar(data_type.value_type)
    return is_number(data_type) or is_text(data_type) or pa.types.is_boolean(data_type) or pa.types.is_null(data_type)


def is_time(column: pa.ChunkedArray) -> bool:
    """Does it hold dates or times, by its type or as text?"""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return True
    if not is_text(column.type):
        return False
    head = column.drop_null()[:_INSPECTED_DATES].to_pylist()
    return bool(head) and all(map(is_date, head))


def is_date(text: str) -> bool:
    return _DATE.match(text) is not None


def is_epoch(ordered: Floats, min_seconds: float = 0) -> bool:
    """Could these ascending numbers be times since 1970, in any usual unit, that span at least so long?"""
    return any(
        EPOCH_SECONDS[0] < ordered[0] / ticks
        and ordered[-1] / ticks < EPOCH_SECONDS[1]
        and (ordered[-1] - ordered[0]) / ticks >= min_seconds
        for ticks in _TICKS_PER_SECOND
    )


def is_placeholder(level: str) -> bool:
    return level.lower() in PLACEHOLDER_LEVELS


def numbers(column: ArrowColumn) -> tuple[Floats, Bools | None]:
    """The column with NaN for what is missing or not a number, and which rows were not numbers, if any."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not is_scalar(column.type):
        return np.full(len(column), np.nan), column.is_valid().to_numpy(zero_copy_only=False)
    if pa.types.is_string_view(column.type) or pa.types.is_decimal(column.type):
        # Through text, a decimal becomes the same double as its literal would.
        column = column.cast(pa.large_string())
    try:
        return pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False), None
    except pa.ArrowInvalid:
        return _parse_numbers(column)


def _parse_numbers(column: ArrowColumn) -> tuple[Floats, Bools]:
    """As `numbers`, for text in which some values are not plain numbers."""
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(column), _NEGATIVE, r"-\1\2\3")
    is_a_number = pc.match_substring_regex(text, _NUMBER)
    is_blank = pc.is_in(pc.utf8_lower(text), _NO_NUMBER)
    invalid = pc.invert(pc.or_(is_a_number, is_blank)).fill_null(False)
    parsed = pc.if_else(is_a_number, text, None).cast(pa.float64())
    return parsed.to_numpy(zero_copy_only=False), invalid.to_numpy(zero_copy_only=False)


def reads_as_numbers(column: ArrowColumn) -> bool:
    """For formats without types: is this text nearly all numbers, and not codes with leading zeros?"""
    if pc.any(pc.match_substring_regex(column, r"^\s*0\d+\s*$")).as_py():
        return False
    values, invalid = numbers(column)
    return invalid is None or bool(invalid.sum() <= _MAX_SHARE_OF_STRAY_TEXT * np.count_nonzero(~np.isnan(values)))


def levels(column: ArrowColumn) -> tuple[Ints, list[str | None]]:
    """Each row's index into a list of level names, in which None stands for missing. Names may repeat."""
    if not is_scalar(column.type):
        column = pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    encoded = column if pa.types.is_dictionary(column.type) else pc.dictionary_encode(column)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    names = _level_names(encoded.dictionary)
    return encoded.indices.cast(pa.int64()).fill_null(len(names)).to_numpy(), [*names, None]


def _level_names(distinct: pa.Array) -> list[str | None]:
    """The `level` of each value. Most text is its own, which Arrow can tell far faster than Python."""
    names = distinct.to_pylist()
    if len(names) < _MIN_SCREENED_LEVELS or not is_text(distinct.type):
        return list(map(level, names))
    text = distinct.cast(pa.large_string())
    may_change = pc.or_(pc.match_substring_regex(text, _RESPELT), pc.greater(pc.binary_length(text), MAX_LEVEL_LENGTH))
    for place in np.flatnonzero(may_change.fill_null(True).to_numpy(zero_copy_only=False)).tolist():
        names[place] = level(names[place])
    return list(names)


def level(value: Any) -> str | None:
    """One spelling for a value whatever type carried it, so that 2, 2.0 and '2' are one level."""
    if value is None or value != value:  # only NaN, of whatever type, differs from itself
        return None
    text = unicodedata.normalize("NFC", str(value)).strip()
    text = text.replace("\0", "\N{REPLACEMENT CHARACTER}")  # Postgres cannot store a NUL
    text = text[:MAX_LEVEL_LENGTH]
    if text.lower() in ("true", "false"):
        return text.lower()
    if _WHOLE.fullmatch(text):
        return text.partition(".")[0]
    return text or None


def padded_share(column: ArrowColumn) -> float:
    """The share of the values that have spaces around them, which `level` drops. NaN if there is no text."""
    value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not is_text(value_type) or column.null_count == len(column):
        return float("nan")
    text = column.cast(pa.large_string())
    return float(pc.mean(pc.not_equal(text, pc.utf8_trim_whitespace(text))).as_py())


def class_name(value: Any) -> str | None:
    """As `level`, but true is 1: a boolean label must match a numeric prediction."""
    name = level(value)
    return {"true": "1", "false": "0"}.get(name or "", name)


def concat(tables: list[pa.Table]) -> pa.Table:
    """SQLite can give a column as numbers in one batch and as text in the next; such a column becomes text."""
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        mixed = {field.name for table in tables for field in table.schema if field != tables[0].field(field.name)}
        schema = pa.schema(
            [field.with_type(pa.string()) if field.name in mixed else field for field in tables[0].schema]
        )
        return pa.concat_tables([table.cast(schema) for table in tables])


def match_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """For each wanted name, the column of that name, or else the only one that differs just in case or spaces."""
    exact, alike = set(names), defaultdict(list)
    for name in exact:
        alike[normalise_name(name)].append(name)
    candidates = {name: [name] if name in exact else alike[normalise_name(name)] for name in wanted}
    return {name: columns[0] for name, columns in candidates.items() if len(columns) == 1}


def normalise_name(name: str) -> str:
    """A column's name in lower case, with underscores for spaces."""
    return "_".join(name.casefold().split())
