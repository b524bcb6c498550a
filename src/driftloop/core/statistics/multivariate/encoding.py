"""Features as one matrix for the multivariate detectors: normal scores for numbers, indicators for common levels."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note
from driftloop.core.profiling.reference import Reference

MAX_FEATURES = 200
LEAST_ROWS = 50
_LEVELS = 8


class Dimension(NamedTuple):
    position: int
    level: int | None  # the bin that it indicates, or None for a normal score


class Encoding:
    def __init__(self, reference: Reference) -> None:
        self._reference, self._columns = reference, reference.schema.columns
        usable = [
            p for p, c in enumerate(self._columns) if c.role == "feature" and not reference.unavailable_reasons[p]
        ]
        self.dimensions = [
            Dimension(position, level)
            for position in usable[:MAX_FEATURES]
            for level in (
                [None] if self._columns[position].numeric else range(min(len(self._columns[position].levels), _LEVELS))
            )
        ]
        self.names = [self._columns[dimension.position].name for dimension in self.dimensions]

    def __len__(self) -> int:
        return len(self.dimensions)

    def of(self, chunk: Chunk) -> Floats:
        """A missing number is put at the median; the missing rate is watched elsewhere."""
        matrix, bins = np.zeros((len(self), len(chunk))), {}
        for row, (position, level) in zip(matrix, self.dimensions, strict=True):
            if level is None:
                row[:] = np.clip(np.nan_to_num(self._reference.row_scores(chunk, [position])[0]), -5, 5)
            else:
                if position not in bins:
                    bins[position] = self._columns[position].bin_rows(chunk)
                row[:] = bins[position] == level
        return np.ascontiguousarray(matrix.T)

    def condition(self, index: int, threshold: float, above: bool) -> str:
        """A split on one dimension, in the column's own terms."""
        position, level = self.dimensions[index]
        column = self._columns[position]
        if level is not None:
            return f"{column.name} is {'' if above else 'not '}{column.levels[level]}"
        scores = np.maximum.accumulate(self._reference.scores[self._reference.schema.bins(position)])
        edge = column.edges[np.clip(np.searchsorted(scores, threshold, "right") - 1, 0, len(column.edges) - 1)]
        return f"{column.name} {'>' if above else '<='} {edge:.4g}"

    def blame(self, weights: Floats, text: str = "") -> Note:
        """The columns behind the few dimensions that stand out."""
        order = np.argsort(-np.nan_to_num(weights), kind="stable")
        columns = list(dict.fromkeys(self.names[index] for index in order if weights[index] >= weights[order[0]] / 2))[
            :3
        ]
        return Note(text or f"mostly in {', '.join(columns)}", columns)
