"""A numeric column as a warehouse returns it: groups of near values, none of which spans two bins."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.quantiles import EMPTY, SIZE, QuantileSketch
from driftloop.core.profiling.schema import ProfileSchema


@dataclass(frozen=True)
class HistogramBins:
    """Where rows are missing or infinite, `low`, `high` and `mean` are NaN or that infinity."""

    keys: pa.Table  # whatever else the rows were grouped by
    rows: Ints
    low: Floats
    high: Floats
    mean: Floats
    variance: Floats

    def chunk(self, **columns: Floats) -> Chunk:
        """Each cell as one weighted row, with these columns beside its keys."""
        return Chunk(pa.table(dict(zip(self.keys.column_names, self.keys.columns, strict=True)) | columns), self.rows)

    def sketch(self) -> QuantileSketch:
        order = np.flatnonzero(np.isfinite(self.low))
        order = order[np.argsort(self.low[order])]
        if not len(order):
            return EMPTY
        low, high, rows = self.low[order], self.high[order], self.rows[order].copy()
        # The least and greatest values are points of their own, since they define the range.
        ends = [(edge[at], at) for edge, at in ((low, 0), (high, -1)) if low[at] < high[at]]
        for _, at in ends:
            rows[at] -= 1
        kept, extremes = rows > 0, QuantileSketch.of(np.array([value for value, _ in ends]))
        return QuantileSketch(self.mean[order][kept], rows[kept], (low == high)[kept]).merge(extremes).thin(2 * SIZE)

    def fill(self, profile: Profile, schema: ProfileSchema, position: int, members: dict[int, Ints]) -> None:
        """`members` are the cells of each segment to fill in."""
        column = schema.columns[position]
        for segment, chosen in members.items():
            profile.missing[segment, position] = self.rows[chosen][np.isnan(self.low[chosen])].sum()
            profile.nonfinite[segment, position] = self.rows[chosen][np.isinf(self.low[chosen])].sum()
            if not len(finite := chosen[np.isfinite(self.low[chosen])]):
                continue
            rows, low, means = self.rows[finite], self.low[finite], self.mean[finite]
            profile.counts[segment, schema.bins(position)] = np.bincount(
                np.searchsorted(column.edges, low), rows, column.width
            )
            with np.errstate(over="ignore", invalid="ignore"):
                middle = np.median(means)
                profile.mean[segment, position] = mean = middle + rows @ (means - middle) / rows.sum()
                profile.squares[segment, position] = rows @ ((means - mean) ** 2 + self.variance[finite])
            if segment == 0 and len(column.buckets):
                buckets = profile.buckets[column.name]
                buckets[:] = np.bincount(np.searchsorted(column.buckets[1:-1], low, "right"), rows, len(buckets))
