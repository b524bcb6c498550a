"""How much of the model's output each feature drives, estimated from the logs."""

import numpy as np

from driftloop.core.data.arrays import ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.reference import Reference

_MAX_BINS = 40
_PASSES = 4


def estimate(reference: Reference, sample: Chunk) -> dict[str, float]:
    """Each feature's part in an additive fit of the outputs, as a fraction of their standard deviation."""
    schema = reference.schema
    features = [column for column in schema.columns if column.role == "feature"]
    targets = [p for p, c in enumerate(schema.columns) if c.role == "score"][:5]
    targets = targets or [p for p, c in enumerate(schema.columns) if c.role == "prediction"]
    bins = [np.minimum(column.bin_rows(sample), _MAX_BINS) for column in features]
    strongest = np.zeros(len(features))
    for position in targets:
        column = schema.columns[position]
        output = reference.row_scores(sample, [position])[0] if column.numeric else column.bin_rows(sample) == 0
        known = np.isfinite(output)
        if known.sum() < 30 or not output[known].std():
            continue
        residual = (output[known] - output[known].mean()) / output[known].std()
        rows = [values[known] for values in bins]
        sizes = [np.bincount(values) for values in rows]
        levels = [np.zeros(len(size)) for size in sizes]
        for _ in range(_PASSES):  # backfitting
            for values, size, level in zip(rows, sizes, levels, strict=True):
                step = ratio(np.bincount(values, residual), size, 0)
                level += step
                residual -= step[values]
        # What a feature with no influence would explain by chance is taken off.
        explained = [
            size @ level**2 - 2 * np.count_nonzero(size) * residual.var()
            for size, level in zip(sizes, levels, strict=True)
        ]
        strongest = np.maximum(strongest, np.sqrt(np.clip(np.array(explained) / known.sum(), 0, 1)))
    return {column.name: float(value) for column, value in zip(features, strongest, strict=True)} if targets else {}
