"""OLD-API."""

import pyarrow as pa

from driftloop.core.data.values import is_time as is_time
from driftloop.core.profiling.columns import registry
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.schema import check_width as check_width


def is_numeric(column: pa.ChunkedArray, untyped: bool) -> bool:
    return NumericColumn.accepts(column, untyped)


def is_identifier(column: pa.ChunkedArray, numeric: bool) -> bool:
    return registry.is_identifier(registry.KINDS[not numeric], column)
