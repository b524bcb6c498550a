"""Sensitive columns are watched as anonymous groups, so that no value of theirs gets past the scan."""

import math
import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from driftloop.core.data import values

GROUPS = 64
_STEP = math.log(1.25)


def mask(table: pa.Table, names: Iterable[str]) -> pa.Table:
    for name in (name for name in names if name in table.column_names):
        table = table.set_column(table.column_names.index(name), name, _groups(table[name]))
    return table


def _groups(column: pa.ChunkedArray) -> pa.Array:
    """Numbers within about a quarter of each other share a group; text is hashed to one."""
    numbers = values.numbers(column)[0]
    known = np.isfinite(numbers)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.floor(np.log(np.abs(np.where(known & (numbers != 0), numbers, 1e-9))) / _STEP)
    groups = (steps.astype(np.int64) * 27 + 13 * (numbers < 0)) % GROUPS
    if not values.is_number(column.type):
        codes, names = values.levels(column)
        hashed = np.array([-1 if name is None else zlib.crc32(name.encode()) % GROUPS for name in names])[codes]
        groups, known = np.where(known, groups, hashed), hashed >= 0
    return pa.array([f"group {number}" for number in range(GROUPS)]).take(pa.array(groups, mask=~known))
