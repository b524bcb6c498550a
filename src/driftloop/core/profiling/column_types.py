"""Whether a column is numbers, levels or an identifier."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from driftloop.core.data import values
from driftloop.core.profiling.schema import MAX_COLUMNS
from driftloop.errors import InputError

_DATE = re.compile(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]|$)")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}; select fewer")


def is_numeric(column: pa.ChunkedArray, untyped: bool) -> bool:
    if untyped and values.is_text(column.type):
        return values.reads_as_numbers(column)
    return values.is_number(column.type) or pa.types.is_null(column.type)


def is_identifier(column: pa.ChunkedArray, numeric: bool) -> bool:
    """An id, a row counter or a date: new values are its nature."""
    head = column.slice(0, 20_000).drop_null()
    if numeric:
        numbers = pa.array(values.numbers(head)[0], from_pandas=True)
        low, high = pc.min_max(numbers).as_py().values()
        return len(head) >= 200 and low is not None and high - low == len(head) - 1 == len(numbers.unique()) - 1
    if not values.is_text(head.type) or not len(head):
        return False
    return is_time(head) or (len(head) >= 50 and len(head.unique()) > 0.95 * len(head))


def is_time(column: pa.ChunkedArray) -> bool:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return True
    head = column.drop_null()[:50]
    return values.is_text(head.type) and bool(len(head)) and all(map(_DATE.match, head.to_pylist()))
