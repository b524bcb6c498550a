"""The kinds of column, and how a column's kind is decided."""

import pyarrow as pa

from driftloop.core.profiling.columns.base import Column, ColumnRecord
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn

# A column is of the first kind that accepts it. Categorical accepts any, so it comes last.
KINDS: tuple[type[Column], ...] = (NumericColumn, CategoricalColumn)


def infer_kind(values: pa.ChunkedArray, untyped: bool) -> type[Column]:
    """`untyped` says that the values come from a format with no types, such as CSV."""
    return next(kind for kind in KINDS if kind.accepts(values, untyped))


def load_column(record: ColumnRecord) -> Column:
    """A stored column as an object of its kind."""
    return NumericColumn(record) if record.numeric else CategoricalColumn(record)
