"""The features as one matrix, for the multivariate detectors."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.reference import Reference

MAX_FEATURES = 200  # bounds the detectors' cost; later features are left out
MIN_ROWS = 50  # that a detector's model is fitted on


class Dimension(NamedTuple):
    """One column of the matrix."""

    feature: Column
    bin_scores: Floats  # the reference's normal scores of the feature's bins
    offset: int  # among the feature's own dimensions

    def describe_split(self, threshold: float, above: bool) -> str:
        """One side of a threshold, in the feature's own terms, such as `age > 40` or `plan is not free`."""
        return self.feature.describe_split(self.offset, threshold, above, self.bin_scores)


class Encoding:
    """Encodes the features that have values in the reference. Each kind of column chooses its own dimensions."""

    def __init__(self, reference: Reference) -> None:
        usable = [
            (column, reference.scores_of(position))
            for position, column in enumerate(reference.schema.columns)
            if column.can_drift and not reference.unavailable_reasons[position]
        ]
        self._features = usable[:MAX_FEATURES]
        self.dimensions = [
            Dimension(feature, bin_scores, offset)
            for feature, bin_scores in self._features
            for offset in range(feature.encoded_width)
        ]
        self.names = [dimension.feature.name for dimension in self.dimensions]

    def encode(self, chunk: Chunk) -> Floats:
        """A matrix with the chunk's rows, and a column for each dimension."""
        if not self._features:
            return np.empty((len(chunk), 0))
        by_dimension = np.concatenate([feature.encode(chunk, bin_scores) for feature, bin_scores in self._features])
        return np.ascontiguousarray(by_dimension.T, float)
