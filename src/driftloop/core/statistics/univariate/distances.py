"""Distances between two distributions of numbers that need no bins."""

from collections.abc import Iterator

import numpy as np
from scipy.special import kolmogorov

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import Series
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCells
from driftloop.core.statistics.common import two_sample_size


class Distances(Statistic):
    """Shows how far a numeric column's distribution has moved. It only reports, and never alarms.

    Formula: with F and G the window's and the reference's distribution functions, from their quantile sketches,

        ks = max |F(x) - G(x)|                (Kolmogorov-Smirnov, with the two-sample test's p-value)
        wasserstein = ∫ |F(x) - G(x)| dx      (in the column's own unit)

    >>> from driftloop.core.statistics.example import show
    >>> show("distances", reference={"age": range(20, 60)}, window={"age": range(30, 70)})
    age ks = 0.25 (p = 0.14)
    age wasserstein = 10
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._cells = ProfileCells(self.schema, self.schema.mask(NumericColumn))
        self._positions = [cell.position for cell in self._cells]

    def series(self) -> Iterator[Series]:
        for metric in ("ks", "wasserstein"):
            for cell in self._cells:
                reason = self.reference.unavailable_reasons[cell.position]
                yield Series(segment="", column=cell.column, metric=metric, unavailable_reason=reason)

    def measure(self, data: WindowData) -> Iterator[Block]:
        ks, wasserstein = np.full((2, 1, len(self.schema.columns)), np.nan)
        for position in self._positions:
            sketch, reference_sketch = data.profile.sketches[position], self.reference.profile.sketches[position]
            if sketch.count and reference_sketch.count:
                ks[0, position] = sketch.ks(reference_sketch)
                wasserstein[0, position] = sketch.wasserstein(reference_sketch)
        rows = data.profile.present[:1]
        p_values = _ks_p_values(ks, two_sample_size(rows, self.reference.profile.present[:1]))
        yield self._cells.block("ks", ks, rows, p_values=p_values)
        yield self._cells.block("wasserstein", wasserstein, rows)


def _ks_p_values(distances: Floats, sizes: Floats) -> Floats:
    """From Kolmogorov's limiting distribution, with the correction 1 / (6 √size) for a finite sample."""
    root = np.sqrt(sizes)
    return kolmogorov(distances * root + ratio(1, 6 * root))
