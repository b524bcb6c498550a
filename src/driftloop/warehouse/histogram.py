"""A numeric column as a warehouse returns it: fine bins of near values, none of which crosses a column's edge."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import ColumnProfile
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.quantiles import EMPTY, SIZE, QuantileSketch

# The columns of `histogram_query` that come before its keys. Warehouses change their case, so they go by position.
_RESULT_COLUMNS = ("bin", "fine", "rows", "mean", "low", "high", "variance")
_CROWDED_SHARE = 1 / 400  # ranks within a bin are unknown, so this bounds the error of KS and ROC AUC


def _result_numbers(result: pa.Table) -> dict[str, Floats]:
    return {name: values.numbers(result[index])[0] for index, name in enumerate(_RESULT_COLUMNS)}


def crowded_ranges(result: pa.Table) -> list[tuple[float, float]]:
    """The ranges of the fine bins that hold several values and too many rows, whatever their keys."""
    numbers = _result_numbers(result)
    finite = pa.table(numbers).filter(pa.array(numbers["bin"] >= 0))
    pooled = finite.group_by(["bin", "fine"]).aggregate([("rows", "sum"), ("low", "min"), ("high", "max")])
    rows, low, high = (pooled[name].to_numpy() for name in ("rows_sum", "low_min", "high_max"))
    crowded = (low < high) & (rows > _CROWDED_SHARE * rows.sum())
    return sorted(zip(low[crowded].tolist(), high[crowded].tolist(), strict=True))


def without_ranges(result: pa.Table, ranges: list[tuple[float, float]]) -> pa.Table:
    """The fine bins that lie in none of these ranges."""
    low = _result_numbers(result)["low"][:, None]
    starts, ends = np.transpose(ranges)
    return result.filter(pa.array(~((low >= starts) & (low <= ends)).any(1)))


@dataclass(frozen=True)
class HistogramBins:
    """An entry for each fine bin. Where rows are missing or infinite, `low`, `high` and `mean` are that value."""

    keys: pa.Table  # whatever else the rows were grouped by
    rows: Ints
    low: Floats
    high: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, result: pa.Table | None, keys: list[str]) -> Self:
        """From the result of `histogram_query`, which is None if it had no rows."""
        if result is None:
            nothing = np.empty(0)
            return cls(pa.table({}), np.empty(0, np.int64), low=nothing, high=nothing, mean=nothing, variance=nothing)
        numbers = _result_numbers(result)
        not_finite = numbers["bin"] < 0
        low = np.where(not_finite, numbers["fine"], numbers["low"])
        high = np.where(not_finite, numbers["fine"], numbers["high"])
        # A bin of one value has exactly that mean, however the warehouse rounded its sums.
        varies = low < high
        return cls(
            keys=result.select(range(len(_RESULT_COLUMNS), result.num_columns)).rename_columns(keys),
            rows=numbers["rows"].astype(np.int64),
            low=low,
            high=high,
            mean=np.where(varies, np.clip(numbers["mean"], low, high), low),
            variance=np.where(varies, np.nan_to_num(numbers["variance"]), 0),
        )

    def chunk(self, **columns: Floats) -> Chunk:
        """Each bin as one weighted row, with these columns beside its keys."""
        keys = dict(zip(self.keys.column_names, self.keys.columns, strict=True))
        return Chunk(pa.table(keys | columns), self.rows)

    def sketch(self) -> QuantileSketch:
        """A point for each bin. The least and greatest values are points of their own, since they define the range."""
        order = np.flatnonzero(np.isfinite(self.low))
        order = order[np.argsort(self.low[order])]
        if not len(order):
            return EMPTY
        low, high, rows = self.low[order], self.high[order], self.rows[order].copy()
        extremes = []
        for end, value in ((0, low[0]), (-1, high[-1])):
            if low[end] < high[end]:
                rows[end] -= 1
                extremes.append(value)
        kept = rows > 0
        points = QuantileSketch(self.mean[order][kept], rows[kept], (low == high)[kept])
        return points.merge(QuantileSketch.of(np.array(extremes))).thin(2 * SIZE)

    def fill_all_rows(self, profile: ColumnProfile, column: NumericColumn) -> None:
        """Write the part of a column's profile that is of all its rows."""
        self.fill_segment(profile, column, 0, np.arange(len(self.rows)))
        profile.sketch = self.sketch()
        if len(column.buckets):
            finite = np.isfinite(self.low)
            bucket = np.searchsorted(column.buckets[1:-1], self.low[finite], "right")
            profile.buckets = np.bincount(bucket, self.rows[finite], len(column.buckets) - 1).astype(np.int64)

    def fill_segment(self, profile: ColumnProfile, column: NumericColumn, segment: int, bins: Ints) -> None:
        """Write one segment's row of a column's profile, from those of these bins that belong to it."""
        profile.missing[segment] = self.rows[bins][np.isnan(self.low[bins])].sum()
        profile.nonfinite[segment] = self.rows[bins][np.isinf(self.low[bins])].sum()
        finite = bins[np.isfinite(self.low[bins])]
        if not len(finite):
            return
        rows, means = self.rows[finite], self.mean[finite]
        profile.counts[segment] = np.bincount(np.searchsorted(column.edges, self.low[finite]), rows, column.width)
        with np.errstate(over="ignore", invalid="ignore"):
            median = np.median(means)  # measured from this, the sum keeps its digits
            mean = median + rows @ (means - median) / rows.sum()
            profile.mean[segment] = mean
            profile.squares[segment] = rows @ ((means - mean) ** 2 + self.variance[finite])
