"""New clusters of rows, found by their density on grids."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note, Series
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.multivariate.encoding import MIN_ROWS, Encoding

# A grid's edges along each of its three dimensions, in normal scores.
_EDGES = np.array([-3.2, -2.1, -1.4, -0.7, 0.01, 0.7, 1.4, 2.1, 3.2])
_INTERVALS = len(_EDGES) + 1
_GRID_SHAPE = (_INTERVALS, _INTERVALS, _INTERVALS)
_MAX_GRIDS = 150  # bounds the cost
# A cell is new with at least this many rows, and this many times what the reference would give. Lower values would
# find smaller clusters, and more that are chance.
_MIN_CELL_ROWS = 8
_MIN_GROWTH = 10
_KEYS = (("", "", "novel_rate"), ("", "", "new_clusters"))


class Novelty(Statistic):
    """Detects a dense cluster of rows where the reference had almost none.

    Source: grid density in the manner of GC3 (Sethi, Kantardzic and Hu, 2016). A full grid over many features would be
    empty everywhere, so there is a grid for each of several pairs and triples of numeric features. A cell is new when
    it is dense in the window and was all but empty in the reference. On the grid with the most rows in new cells,
    `novel_rate` = their share of the rows, and `new_clusters` = the number of groups of touching new cells.

    >>> import numpy as np
    >>> from driftloop.core.statistics.example import show
    >>> x = np.linspace(0, 100, 1001)
    >>> window = {"x": [*range(80), *[90] * 20], "y": [*range(80), *[10] * 20]}
    >>> show("novelty", reference={"x": x, "y": x}, window=window)
    novel_rate = 0.2 (a new cluster where x > 75 and y <= 10)
    new_clusters = 1 (a new cluster where x > 75 and y <= 10)
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Store each grid's three dimensions as `spaces`, and the reference's rows in its cells as `counts`."""
        encoding = Encoding(reference)
        numeric = [
            index for index, dimension in enumerate(encoding.dimensions) if isinstance(dimension.feature, NumericColumn)
        ]
        if len(sample) < 2 * MIN_ROWS or len(numeric) < 2:
            return {}
        rows = encoding.encode(sample)
        grids = np.array(numeric)[_choose_grids(rows[:, numeric])]
        return {"spaces": grids, "counts": _cell_counts(rows, grids).astype(np.int32)}

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._encoding = Encoding(reference)

    def series(self) -> Iterator[Series]:
        """The rate, which is charted, and the number of clusters, which takes its status."""
        reason = "" if self.fitted else f"it needs two numeric features and {2 * MIN_ROWS} reference rows"
        yield Series(
            segment="",
            column="",
            metric="novel_rate",
            family="detector",
            noise="share",
            center=0.0,
            unit=0.05,
            side=1,
            unavailable_reason=reason,
        )
        yield Series(segment="", column="", metric="new_clusters", follows="novel_rate", unavailable_reason=reason)

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Find the new cells on every grid, and report the grid that has the most rows in them."""
        from scipy import ndimage  # slow to import

        rows = len(data.sample)
        if not self.fitted or not rows:
            yield Block.undefined(_KEYS)
            return
        grids, reference_counts = self.fitted["spaces"], self.fitted["counts"]
        counts = _cell_counts(self._encoding.encode(data.sample), grids)
        # One row is added to each of the reference's cells, so that an empty one does not expect none.
        dense_from = _MIN_GROWTH * (reference_counts + 1) * rows / reference_counts[0].sum()
        novel_counts = np.where((counts >= _MIN_CELL_ROWS) & (counts > dense_from), counts, 0)
        best_grid = int(novel_counts.sum(axis=1).argmax())
        novel_cells = novel_counts[best_grid].reshape(_GRID_SHAPE)
        _, clusters = ndimage.label(novel_cells > 0, structure=np.ones((3, 3, 3)))  # corners touch too
        note = self._describe(grids[best_grid], novel_cells) if clusters else None
        yield Block(keys=_KEYS, values=[novel_cells.sum() / rows, clusters], sizes=rows, note=note)

    def _describe(self, grid: Ints, novel_cells: Ints) -> Note:
        """Locate the fullest new cell by its edges nearest the median, and list the most extreme feature first."""
        fullest_cell = np.unravel_index(novel_cells.argmax(), _GRID_SHAPE)
        interval_of = dict(zip(grid.tolist(), fullest_cell, strict=True))  # by dimension, which a grid may repeat
        middle = (_INTERVALS - 1) / 2
        conditions = []
        for dimension, interval in interval_of.items():
            above = bool(interval > middle)
            inner_edge = _EDGES[interval - 1] if above else _EDGES[interval]
            conditions.append(self._encoding.dimensions[dimension].describe_split(inner_edge, above))
        extreme_first = sorted(interval_of, key=lambda dimension: -abs(interval_of[dimension] - middle))
        columns = [self._encoding.names[dimension] for dimension in extreme_first]
        return Note(f"a new cluster where {' and '.join(conditions)}", columns)


def _choose_grids(rows: Floats) -> Ints:
    """Three of the matrix's columns for each grid.

    The most correlated pairs are taken, since they leave the most room empty. Each gets a third column at random,
    which may be one of the two.
    """
    first, second = np.triu_indices(rows.shape[1], 1)
    strengths = np.abs(np.cov(rows.T)[first, second])
    pairs = np.argsort(-strengths, kind="stable")[:_MAX_GRIDS]
    third = np.random.default_rng(0).integers(0, rows.shape[1], len(pairs))
    return np.column_stack([first[pairs], second[pairs], third])


def _cell_counts(rows: Floats, grids: Ints) -> Ints:
    """The number of rows by grid and cell."""
    intervals = np.searchsorted(_EDGES, rows.T)  # by dimension and row
    cells_by_grid = (np.ravel_multi_index(intervals[grid], _GRID_SHAPE) for grid in grids)
    return np.array([np.bincount(cells, minlength=_INTERVALS**3) for cells in cells_by_grid])
