"""The clause for a column in which some series differ from the reference."""

import math
from typing import NamedTuple

from driftloop.core.data.series import Note, Series
from driftloop.core.profiling.columns.base import Column, ColumnProfile
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.statistics.changes.describe import describe_change
from driftloop.core.statistics.changes.wording import share_change, value_change

# What each rate of unusable values counts. Words among numbers also count as missing, so they come first.
_UNUSABLE = {"invalid_rate": "not a number", "nonfinite_rate": "infinite", "missing_rate": "missing"}
_OF_ONE_LEVEL = {"level_surge", "level_drop"}


class Flagged(NamedTuple):
    """A series that differs from its centre, with its value."""

    series: Series
    value: float
    note: Note | None


def describe_flagged(column: Column, before: ColumnProfile, after: ColumnProfile, flagged: list[Flagged]) -> str:
    """Unusable values, or else what moved among the column's values, or else how it goes with another column.

    `flagged` are all of that column, with the most important first.
    """
    by_metric = {each.series.metric: each for each in flagged}
    for metric, what in _UNUSABLE.items():
        if rate := by_metric.get(metric):
            return f"the share of {column.name} that is {what} {share_change(rate.series.center, rate.value)}"
    own = [each for each in flagged if not each.series.partner]
    if not own or by_metric.keys() <= _OF_ONE_LEVEL:
        return _of_one_series(flagged[0])
    if by_metric.keys() == {"extreme_rate"} and not column.hidden:
        return _of_extremes(column, before, after)
    if column.hidden and isinstance(column, NumericColumn):
        return f"the values of {column.name}, which are hidden, moved between its bins"
    return describe_change(column, before, after) or _of_one_series(own[0])


def _of_extremes(column: Column, before: ColumnProfile, after: ColumnProfile) -> str:
    """A few wild values barely move the distribution, so the end of the range that moved further is quoted."""
    (low, high), (lowest, highest) = before.sketch.values[[0, -1]], after.sketch.values[[0, -1]]
    if low - lowest > highest - high:
        return f"the minimum of {column.name} {value_change(low, lowest)}"
    return f"the maximum of {column.name} {value_change(high, highest)}"


def _of_one_series(flagged: Flagged) -> str:
    series, value, note = flagged
    if note:
        return note.text
    if series.metric.startswith("correlation:"):
        before, after = math.tanh(series.center), math.tanh(value)  # it is measured as Fisher's z
        moved = "rose" if after > before else "fell"
        return f"the correlation of {series.column} with {series.partner} {moved} from {before:.2f} to {after:.2f}"
    return f"{series.metric} of {series.column} {value_change(series.center, value)}"
