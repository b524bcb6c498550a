"""The first look at a reference: enough to choose the grid."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from driftloop.core.chunk import Chunk
from driftloop.core.grid import MAX_KNOWN_LEVELS, MAX_SEGMENTS, Column, Grid, Role, categorical_column, numeric_column
from driftloop.core.summary import EMPTY, Summary


@dataclass
class ColumnSurvey:
    name: str
    role: Role
    numeric: bool
    segment: bool = False
    summary: Summary = EMPTY
    counts: Counter[str] = field(default_factory=Counter)
    all_known: bool = True

    def add(self, chunk: Chunk) -> None:
        if self.numeric:
            self.summary = self.summary.merge(chunk.summary(self.name))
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
            return numeric_column(self.name, self.role, self.summary, bins)
        return categorical_column(self.name, self.role, self.counts, self.all_known)

    def segment_levels(self) -> list[str]:
        return sorted(sorted(self.counts, key=lambda level: (-self.counts[level], level))[:MAX_SEGMENTS])


def survey(columns: list[ColumnSurvey], chunks: Iterable[Chunk]) -> int:
    """Show every chunk to every column; return the number of rows."""
    rows = 0
    for chunk in chunks:
        chunk.each(lambda column: column.add(chunk), columns)  # noqa: B023
        rows += len(chunk)
    return rows


def choose_grid(columns: list[ColumnSurvey], bins: int) -> Grid:
    segments = {column.name: column.segment_levels() for column in columns if column.segment and column.counts}
    return Grid([column.column(bins) for column in columns], segments)
