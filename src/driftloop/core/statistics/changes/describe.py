"""The clause that says what moved most in a column. It has no date, since only the caller knows the periods."""

from driftloop.core.profiling.columns.base import Column, ColumnProfile
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.statistics.changes.levels import describe_levels
from driftloop.core.statistics.changes.numbers import describe_numbers


def describe_change(
    column: Column, before: ColumnProfile, after: ColumnProfile, segment: str = "", segment_row: int = 0
) -> str | None:
    """What moved most among the column's values, with its direction and size.

    `segment_row` is the segment's place in the profiles. None if either side has no values, if the sides are alike,
    or if the column is an identifier or holds hidden numbers, of which nothing can be said.
    """
    if column.role == "identifier" or not (before.counts[segment_row].any() and after.counts[segment_row].any()):
        return None
    clause = None
    match column:
        case NumericColumn() if not column.hidden:
            clause = describe_numbers(column, before, after, segment_row)
        case CategoricalColumn():
            clause = describe_levels(column, before, after, segment_row)
    return f"where {segment}, {clause}" if clause and segment else clause
