"""The first look at a reference: enough to choose the grid."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.quantiles import EMPTY, QuantileSketch
from driftloop.core.profiling.schema import (
    MAX_KNOWN_LEVELS,
    MAX_SEGMENTS,
    Column,
    ProfileSchema,
    Role,
    categorical_column,
    numeric_column,
)


@dataclass
class ColumnScan:
    name: str
    role: Role
    numeric: bool
    segment: bool = False
    sketch: QuantileSketch = EMPTY
    counts: Counter[str] = field(default_factory=Counter)
    all_known: bool = True

    def add(self, chunk: Chunk) -> None:
        if self.numeric:
            self.sketch = self.sketch.merge(chunk.sketch(self.name))
        if self.segment or not self.numeric:
            codes, names = chunk.levels(self.name)
            for name, count in zip(
                names, np.bincount(codes, chunk.weights, len(names)).astype(int).tolist(), strict=True
            ):
                if name is not None and count:
                    self.counts[name] += count
            if len(self.counts) > MAX_KNOWN_LEVELS:
                self.counts, self.all_known = Counter(dict(self.counts.most_common(MAX_KNOWN_LEVELS // 10))), False

    def column(self, bins: int) -> Column:
        if self.numeric:
            return numeric_column(self.name, self.role, self.sketch, bins)
        return categorical_column(self.name, self.role, self.counts, self.all_known)

    def segment_levels(self) -> list[str]:
        return sorted(sorted(self.counts, key=lambda level: (-self.counts[level], level))[:MAX_SEGMENTS])


def scan_columns(columns: list[ColumnScan], chunks: Iterable[Chunk]) -> int:
    """Show every chunk to every column; return the number of rows."""
    rows = 0
    for chunk in chunks:
        chunk.each(lambda column: column.add(chunk), columns)  # noqa: B023
        rows += len(chunk)
    return rows


def choose_schema(columns: list[ColumnScan], bins: int) -> ProfileSchema:
    segments = {column.name: column.segment_levels() for column in columns if column.segment and column.counts}
    return ProfileSchema([column.column(bins) for column in columns], segments)
