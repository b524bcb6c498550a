"""New clusters, found by grid density in the manner of GC3 (Sethi, Kantardzic and Hu, 2016).

A full grid over many features would be empty everywhere, so there is one for each of several pairs and triples.
A cell is new when it is dense in the window and was all but empty in the reference; touching cells are one cluster.
"""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.multivariate.encoding import LEAST_ROWS, Encoding

_EDGES = np.array([-3.2, -2.1, -1.4, -0.7, 0.01, 0.7, 1.4, 2.1, 3.2])
_SHAPE = (len(_EDGES) + 1,) * 3
_GRIDS = 150
_DENSE_ROWS = 8
_DENSER = 10


class Novelty(Statistic):
    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        encoding = Encoding(reference)
        rows = encoding.of(sample)
        numeric = [index for index, dimension in enumerate(encoding.dimensions) if dimension.level is None]
        if len(rows) < 2 * LEAST_ROWS or len(numeric) < 2:
            return {}
        # Correlated pairs first, since they leave the most room empty; then a third feature for each.
        rng, (first, second) = np.random.default_rng(0), np.triu_indices(len(numeric), 1)
        strength = np.abs(np.cov(rows[:, numeric].T)[first, second])
        pairs = np.argsort(-strength, kind="stable")[:_GRIDS]
        spaces = np.array(numeric)[
            np.column_stack([first[pairs], second[pairs], rng.integers(0, len(numeric), len(pairs))])
        ]
        return {"spaces": spaces, "counts": _counts(rows, spaces).astype(np.int32)}

    def series(self) -> Iterator[Series]:
        unavailable_reason = "" if self.fitted else f"it needs two numeric features and {2 * LEAST_ROWS} reference rows"
        yield Series(
            "", "", "novel_rate", "detector", "share", 0.0, unit=0.05, side=1, unavailable_reason=unavailable_reason
        )
        yield Series("", "", "new_clusters", follows="novel_rate", unavailable_reason=unavailable_reason)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        from scipy import ndimage

        if not self.fitted or not len(observed.sample):
            yield MetricValues.of([np.nan, np.nan], 0)
            return
        encoding, usual = Encoding(self.reference), self.fitted["counts"]
        rows = encoding.of(observed.sample)
        counts = _counts(rows, self.fitted["spaces"])
        novel = counts * ((counts >= _DENSE_ROWS) & (counts > _DENSER * (usual + 1) * len(rows) / usual[0].sum()))
        best = int(novel.sum(1).argmax())
        clusters, note = ndimage.label(novel[best].reshape(_SHAPE) > 0, np.ones((3, 3, 3)))[1], None
        if clusters:
            cell = dict(
                zip(self.fitted["spaces"][best].tolist(), np.unravel_index(novel[best].argmax(), _SHAPE), strict=True)
            )
            middle = len(_EDGES) // 2
            where = [
                encoding.condition(d, _EDGES[at - 1 if at > middle else at], at > middle) for d, at in cell.items()
            ]
            farthest = sorted(cell, key=lambda dimension: -abs(cell[dimension] - middle - 0.5))
            note = Note(f"a new cluster where {' and '.join(where)}", [encoding.names[d] for d in farthest])
        yield MetricValues.of(novel[best].sum() / len(rows), len(rows), note=note)
        yield MetricValues.of(clusters, len(rows), note=note)


def _counts(rows: Floats, spaces: Ints) -> Ints:
    steps = np.searchsorted(_EDGES, rows.T)
    return np.array(
        [np.bincount(np.ravel_multi_index(steps[space], _SHAPE), minlength=np.prod(_SHAPE)) for space in spaces]
    )
