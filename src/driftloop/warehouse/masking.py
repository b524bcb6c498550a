"""Sensitive columns are monitored as anonymous groups, so that none of their values gets past the scan."""

import math
import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.arrays import Floats, Ints

# Stored baselines count these groups, so a change to any of the constants would look like drift.
GROUPS = 64
_BAND_WIDTH = math.log(1.25)  # numbers within about a quarter of each other share a group
_BAND_STRIDE = 27  # coprime with GROUPS: neighbouring bands get distant groups, and 64 in a row get one each
_NEGATIVE_OFFSET = 13  # keeps a number and its negative apart
_STAND_IN_FOR_ZERO = 1e-9  # zero has no logarithm
_MISSING = -1

_GROUP_NAMES = [f"group {number}" for number in range(GROUPS)]


def mask(table: pa.Table, names: Iterable[str]) -> pa.Table:
    """The table with each value in these columns replaced by its group's name. Missing values stay missing."""
    for name in names:
        if name in table.column_names:
            table = table.set_column(table.column_names.index(name), name, _group_names(table[name]))
    return table


def _group_names(column: pa.ChunkedArray) -> pa.Array:
    numbers, _ = values.numbers(column)
    groups = _number_groups(numbers)
    missing = groups == _MISSING
    if not values.is_number(column.type):
        # Text that reads as a number keeps the number's group, so that a CSV and a database agree.
        text_groups = _text_groups(column)
        groups = np.where(missing, text_groups, groups)
        missing = text_groups == _MISSING
    return pa.array(_GROUP_NAMES).take(pa.array(groups, mask=missing))


def _number_groups(numbers: Floats) -> Ints:
    """Group numbers by their sign and by their band on a logarithmic scale."""
    is_finite = np.isfinite(numbers)
    magnitudes = np.abs(np.where(is_finite & (numbers != 0), numbers, _STAND_IN_FOR_ZERO))
    bands = np.floor(np.log(magnitudes) / _BAND_WIDTH).astype(np.int64)
    offsets = np.where(numbers < 0, _NEGATIVE_OFFSET, 0)
    return np.where(is_finite, (bands * _BAND_STRIDE + offsets) % GROUPS, _MISSING)


def _text_groups(column: pa.ChunkedArray) -> Ints:
    """Group values by a hash of their text."""
    codes, levels = values.levels(column)
    group_of_level = [_MISSING if level is None else zlib.crc32(level.encode()) % GROUPS for level in levels]
    return np.array(group_of_level)[codes]
