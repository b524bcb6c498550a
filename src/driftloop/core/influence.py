"""How much of the model's output each feature drives, estimated from the logs."""

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.reference import Reference

_MAX_OUTPUTS = 5  # of a multiclass model's scores; each takes a fit of its own
_LAST_BIN = 40  # rarer levels share it, since a bin with few rows would fit noise
_MIN_ROWS = 30
_BACKFITTING_PASSES = 4  # more would share influence better among correlated features, and take longer


def estimate(reference: Reference, sample: Chunk) -> dict[str, float]:
    """Each feature's influence, from 0 to 1; empty if the model logs no output.

    An output is fitted as a sum of step functions, one of each feature. A feature's influence is the standard
    deviation of its term as a share of the output's, in the output where that is largest.
    """
    outputs = _outputs(reference)
    if not outputs:
        return {}
    features = [column for column in reference.schema.columns if column.role == "feature"]
    feature_bins = [np.minimum(column.bin_rows(sample), _LAST_BIN) for column in features]
    influence = np.zeros(len(features))
    for column in outputs:
        values = column.as_number(sample, reference.scores_of(reference.schema.index[column.name]))
        rows = np.isfinite(values)
        if rows.sum() >= _MIN_ROWS and values[rows].std() > 0:
            explained = _variance_explained(values[rows], [bins[rows] for bins in feature_bins])
            influence = np.maximum(influence, np.sqrt(explained))
    return {column.name: float(value) for column, value in zip(features, influence, strict=True)}


def _outputs(reference: Reference) -> list[Column]:
    """The model's scores, or its prediction if it logs none."""
    columns = reference.schema.columns
    scores = [column for column in columns if column.role == "score"]
    return scores[:_MAX_OUTPUTS] or [column for column in columns if column.role == "prediction"]


def _variance_explained(output: Floats, feature_bins: list[Ints]) -> Floats:
    """The share of the output's variance that each feature's term has, in an additive model fitted by backfitting."""
    residual = (output - output.mean()) / output.std()
    bin_sizes = [np.bincount(bins) for bins in feature_bins]
    terms = [np.zeros(len(sizes)) for sizes in bin_sizes]
    for _ in range(_BACKFITTING_PASSES):
        for bins, sizes, term in zip(feature_bins, bin_sizes, terms, strict=True):
            mean_residual = ratio(np.bincount(bins, residual), sizes, 0)
            term += mean_residual
            residual -= mean_residual[bins]
    sums_of_squares = np.array([sizes @ term**2 for sizes, term in zip(bin_sizes, terms, strict=True)])
    # By chance alone each bin explains about one residual variance. Twice that is taken off, so noise scores 0.
    by_chance = np.array([np.count_nonzero(sizes) for sizes in bin_sizes]) * residual.var()
    return np.clip((sums_of_squares - 2 * by_chance) / len(output), 0, 1)
