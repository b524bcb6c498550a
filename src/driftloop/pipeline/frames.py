"""Turns rows of the logs into a DataFrame for users' code: their suite, their checks and their models."""

import pandas as pd
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.system_columns import PREFIX, RAW
from driftloop.warehouse.prediction_log import PredictionLog

_MAX_EXACT_INTEGER = 2**53  # beyond it, a float no longer holds every whole number


def to_frame(table: pa.Table, log: PredictionLog) -> pd.DataFrame:
    """The table without Driftloop's own columns. A sensitive column has its raw values, if they were scanned.

    Types are the warehouse's, except that decimals are floats and a CSV's numbers are numbers.
    """
    scanned = set(table.column_names)
    columns = {}
    for name in table.column_names:
        if not name.startswith(PREFIX):
            column = table[RAW + name] if RAW + name in scanned else table[name]
            columns[name] = _to_series(column, untyped=_is_untyped(log, name))
    return pd.DataFrame(columns)


def unmasked_columns(log: PredictionLog) -> list[str]:
    """The names to scan for the raw values of sensitive columns, which a model needs. They are never stored."""
    return [RAW + name for name in log.sensitive]


def _is_untyped(log: PredictionLog, name: str) -> bool:
    """Whether the column comes from a file, such as a CSV, that holds numbers as text."""
    location = log.locate(name)
    return location is not None and location.is_untyped


def _to_series(column: pa.ChunkedArray, *, untyped: bool) -> pd.Series:
    if pa.types.is_decimal(column.type):
        return pd.Series(values.numbers(column)[0])
    if untyped and values.is_text(column.type) and values.reads_as_numbers(column):
        numbers = values.numbers(column)[0]
        are_integers = (numbers % 1 == 0).all() and (abs(numbers) < _MAX_EXACT_INTEGER).all()
        return pd.Series(numbers.astype("int64") if are_integers else numbers)
    return column.to_pandas()
