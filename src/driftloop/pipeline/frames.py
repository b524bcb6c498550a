"""Rows as a DataFrame for users' code: their suite and their trainer."""

import pandas as pd
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.system_columns import RAW
from driftloop.warehouse.prediction_log import PredictionLog


def to_frame(table: pa.Table, log: PredictionLog) -> pd.DataFrame:
    """Types are the warehouse's, except that decimals are floats and a CSV's numbers are numbers."""
    columns = {}
    present = set(table.column_names)
    for name in (name for name in table.column_names if not name.startswith("__driftloop_")):
        column, place = table[RAW + name if RAW + name in present else name], log.locate(name)
        loose = place is not None and place[0].is_untyped(place[1]) and values.is_text(column.type)
        if pa.types.is_decimal(column.type) or (loose and values.reads_as_numbers(column)):
            numbers = values.numbers(column)[0]
            whole = loose and (numbers % 1 == 0).all() and (abs(numbers) < 2**53).all()
            columns[name] = pd.Series(numbers.astype("int64") if whole else numbers)
        else:
            columns[name] = column.to_pandas()
    return pd.DataFrame(columns)


def unmasked(log: PredictionLog) -> list[str]:
    """What else to scan for rows that a model will train or run on. They are held in memory only."""
    return [RAW + name for name in log.sensitive]
