"""Replaces the personal values among a form's commonest, since a level's code is a checksum with no salt.

That is done last, so that which of two equally common values is kept never depends on the salt.
"""

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.values import SPELLINGS
from driftloop.core.privacy.hashing import is_hashed
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.hidden_numbers import number_codes
from driftloop.core.profiling.columns.level_names import UNKNOWN_RANK
from driftloop.core.profiling.form import level_code
from driftloop.core.statistics.forms.exact_rules import coded_values


def hide_common_values(column: Column, sample: Chunk, common_values: Floats) -> None:
    """Change one column's row of `ColumnForms.common_values` in place."""
    if not isinstance(column, CategoricalColumn):
        if column.hidden:
            common_values[:] = number_codes(common_values, column.record.salt)
        return
    codes, levels = sample.levels(column.name)
    if column.names.are_all_plain(levels):
        return
    places = np.flatnonzero(~np.isnan(common_values))
    first_rows = (coded_values(column, sample) == common_values[places, None]).argmax(1)
    values = [levels[code] or "" for code in codes[first_rows].tolist()]
    new_rows = np.bincount(codes, minlength=len(levels)) * (column.level_ranks(sample) == UNKNOWN_RANK)
    for place, value, name in zip(places, values, column.names.of(values, new_rows), strict=True):
        common_values[place] = level_code(_respelt(column, value) or name if is_hashed(name) else name)


def _respelt(column: CategoricalColumn, value: str) -> str | None:
    """If the value is a hidden level in another case, that level's name in another case, as the feed checks expect."""
    names = column.names.known_names([spell(value) for spell in SPELLINGS])
    return next((name.upper() for name in names if name and not is_hashed(name)), None)
