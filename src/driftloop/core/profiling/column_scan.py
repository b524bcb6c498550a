"""OLD-API."""

from collections.abc import Iterable
from typing import Any

from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.schema import ProfileSchema, scan_chunk


def ColumnScan(name: str, role: Any, numeric: bool, segment: bool = False) -> Any:
    scan: Any = (NumericColumn if numeric else CategoricalColumn).start_scan(name, role, segment)
    scan.numeric, scan.segment, scan.column = numeric, segment, scan.fit
    return scan


def scan_columns(columns: Any, chunks: Iterable[Chunk]) -> int:
    rows = 0
    for chunk in chunks:
        scan_chunk(columns, chunk)
        rows += len(chunk)
    return rows


choose_schema = ProfileSchema.fit
