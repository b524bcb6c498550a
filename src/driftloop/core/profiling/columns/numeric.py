"""Columns of numbers, binned at the reference's quantiles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from driftloop.core.data import values as arrow_values
from driftloop.core.data.arrays import Array, Floats, Ints
from driftloop.core.data.chunk import Chunk, SortedNumbers
from driftloop.core.profiling.columns.base import (
    Column,
    ColumnProfile,
    ColumnRecord,
    ColumnScan,
    Histogram,
    InspectedRows,
    Role,
    Slices,
)
from driftloop.core.profiling.columns.hidden_numbers import hidden_slice_names, hide_numbers, without_numbers
from driftloop.core.profiling.columns.numeric_bins import choose_bins
from driftloop.core.profiling.columns.running_ids import is_running_number
from driftloop.core.profiling.quantiles import QuantileSketch

_MAX_ENCODED_SCORE = 5  # so that no outlier outweighs a row's other features
_MAX_RELATION_SCORE = 3
_NORMAL_TERCILES = np.array([-0.43, 0.43])
_THIRDS = ("in its lowest third", "in its middle third", "in its highest third")
_NORMAL_QUINTILES = np.array([-0.84, -0.25, 0.25, 0.84])
_BARS = 24
_DRAWN_QUANTILES = [0.005, 0.995]  # the bars span these, so that an outlier does not squeeze the rest into one
_FEW_WHOLE_NUMBERS = 100
_LARGE_BOUND = 10_000


class NumericColumn(Column):
    """Bins are closed on the right. The first and last `OVERFLOW_BINS` lie outside the reference's range."""

    holds = "numbers"

    def __init__(self, record: ColumnRecord) -> None:
        super().__init__(record)
        self.edges = record.edges

    @classmethod
    def accepts(cls, values: pa.ChunkedArray, untyped: bool) -> bool:
        if untyped and arrow_values.is_text(values.type):
            return arrow_values.reads_as_numbers(values)
        return arrow_values.is_number(values.type) or pa.types.is_null(values.type)

    @classmethod
    def looks_like_identifier(cls, name: str, rows: InspectedRows) -> bool:
        return is_running_number(name, rows)

    @classmethod
    def start_scan(cls, name: str, role: Role, is_segment: bool = False) -> ColumnScan:
        return NumericScan(name, role, is_segment)

    @property
    def width(self) -> int:
        return len(self.edges) + 1

    def _bin_rows(self, chunk: Chunk) -> Ints:
        numbers = chunk.numbers(self.name)[0]
        # With so few edges, counting those below each value beats a search, whose branches cannot be predicted.
        above_edge = numbers > self.edges[:, None]
        smallest_type = np.uint8 if self.width <= np.iinfo(np.uint8).max else np.int64
        bins = above_edge.view(np.uint8).sum(0, smallest_type)
        return np.where(np.isfinite(numbers), bins.astype(np.int64), self.width)

    def profile(self, chunk: Chunk, segment_rows: Sequence[Ints]) -> ColumnProfile:
        numbers, invalid = chunk.numbers(self.name)
        all_rows = chunk.sorted(self.name)
        profile = ColumnProfile.empty(1 + len(segment_rows), self.width)
        profile.invalid = 0 if invalid is None else int(invalid.sum())
        profile.sketch = QuantileSketch.of_column(chunk, self.name)
        if len(self.buckets):
            rows_below = all_rows.finite.searchsorted(self.buckets[1:-1])
            profile.buckets = np.diff(rows_below, prepend=0, append=len(all_rows.finite))
        self._count_segment(profile, 0, all_rows)
        for segment, rows in enumerate(segment_rows, start=1):
            self._count_segment(profile, segment, SortedNumbers.of(numbers[rows]))
        return profile

    def _count_segment(self, profile: ColumnProfile, segment: int, numbers: SortedNumbers) -> None:
        """Fill in one segment's row of the profile."""
        finite = numbers.finite
        profile.missing[segment], profile.nonfinite[segment] = numbers.missing, numbers.nonfinite
        if not len(finite):
            return
        cumulative = np.zeros(self.width + 1, np.int64)
        cumulative[1:-1], cumulative[-1] = finite.searchsorted(self.edges, "right"), len(finite)
        profile.counts[segment] = cumulative[1:] - cumulative[:-1]
        # Measured from the median, the sums keep their digits when the mean is far from zero.
        median = finite[len(finite) // 2]
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = finite - median
            mean_offset = offsets.sum() / len(finite)
            profile.mean[segment] = median + mean_offset
            profile.squares[segment] = np.einsum("i,i", offsets, offsets) - len(finite) * mean_offset * mean_offset

    def concealed(self, profile: ColumnProfile) -> ColumnProfile:
        if not self.hidden:
            return profile
        zeros = np.zeros_like(profile.mean)
        return replace(profile, mean=zeros, squares=zeros, sketch=without_numbers(profile.sketch))

    def as_number(self, chunk: Chunk, scores: Floats) -> Floats:
        return self.row_scores(chunk, scores)

    def tree_input(self, chunk: Chunk) -> Floats:
        return chunk.numbers(self.name)[0]

    @property
    def encoded_width(self) -> int:
        return 1

    def encode(self, chunk: Chunk, scores: Floats) -> Floats:
        """Normal scores. A missing number is put at the median, since the missing rate is watched on its own."""
        row_scores = np.nan_to_num(self.row_scores(chunk, scores))
        return np.clip(row_scores, -_MAX_ENCODED_SCORE, _MAX_ENCODED_SCORE)[None]

    def describe_split(self, dimension: int, threshold: float, above: bool, scores: Floats) -> str:
        if self.hidden:
            return f"{self.name} is {'high' if above else 'low'}"
        last_bin_below = np.searchsorted(np.maximum.accumulate(scores), threshold, "right") - 1
        edge = self.edges[np.clip(last_bin_below, 0, len(self.edges) - 1)]
        return f"{self.name} {'>' if above else '<='} {edge:.4g}"

    def group_bins(self, scores: Floats, most: int) -> Ints:
        """The reference's thirds."""
        return np.minimum(np.searchsorted(_NORMAL_TERCILES, scores), most - 1)

    def describe_group(self, scores: Floats, most: int, group: int) -> str:
        if self.hidden:
            return _THIRDS[group]
        first_bin, last_bin = np.flatnonzero(self.group_bins(scores, most) == group)[[0, -1]]
        bounds = []
        if first_bin > 0:
            bounds.append(describe_bound(self.edges[first_bin - 1], above=True))
        if last_bin < len(self.edges):
            bounds.append(describe_bound(self.edges[last_bin], above=False))
        return " and ".join(bounds)

    def slices(self, scores: Floats, width: int) -> Slices:
        """The reference's fifths, or none if their edges would read alike."""
        bins = min(self.width, width)
        quintile = np.searchsorted(_NORMAL_QUINTILES, np.maximum.accumulate(scores[:bins]))
        last_bins = np.flatnonzero(np.diff(quintile))
        edges = [f"{edge:.6g}" for edge in self.edges[last_bins]]
        if not edges or len(set(edges)) < len(edges):
            return Slices([], np.zeros(width, np.int64))
        between = [f"{low}<{self.name}<={high}" for low, high in pairwise(edges)]
        names = [f"{self.name}<={edges[0]}", *between, f"{self.name}>{edges[-1]}"]
        if self.hidden:
            names = hidden_slice_names(self.name, len(names))
        slice_of_bin = np.full(width, len(names), np.int64)
        slice_of_bin[:bins] = np.searchsorted(last_bins, np.arange(bins))
        return Slices(names, slice_of_bin)

    def relation_scores(self, scores: Floats, bins: Ints, width: int, labels: Floats) -> Floats:
        """The normal scores, with 0 for a missing value."""
        return np.append(np.clip(scores, -_MAX_RELATION_SCORE, _MAX_RELATION_SCORE), 0)[:width]

    def commonest_count(self, profile: ColumnProfile) -> int:
        return profile.sketch.mode()[1] if profile.sketch.count else 0

    def commonest_value(self, profile: ColumnProfile) -> str:
        return "one value" if self.hidden else f"{profile.sketch.mode()[0]:.6g}"

    def histogram(self, profiles: Sequence[ColumnProfile], format_number: Callable[[float], str]) -> Histogram:
        """A bar for each value where there are few, and otherwise equal steps over what the profiles hold."""
        if self.hidden:
            coarse_counts: list[Array] = [np.add.reduceat(profile.counts[0], self.coarse) for profile in profiles]
            return Histogram(["lower", *(f"bin {n}" for n in range(1, len(self.coarse) - 1)), "higher"], coarse_counts)
        sketches = [profile.sketch for profile in profiles]
        distinct = np.unique(np.concatenate([sketch.values for sketch in sketches]))
        if len(distinct) <= _BARS // 2:
            counts = [_rows_up_to(sketch, distinct)[:-1] for sketch in sketches]
            return Histogram([format_number(value) for value in distinct], counts)
        ends = np.array([sketch.quantile(_DRAWN_QUANTILES) for sketch in sketches if sketch.count])
        edges = np.linspace(ends.min(), ends.max(), _BARS + 1)[1:-1]
        if len(distinct) < _FEW_WHOLE_NUMBERS and (distinct % 1 == 0).all():
            # Steps that held one whole number here and two there would look like a comb.
            step = max(math.ceil(edges[1] - edges[0]), 1)
            edges = np.arange(np.floor(edges[0]), ends.max(), step)
        labels = [*(f"≤{format_number(edge)}" for edge in edges), "more"]
        return Histogram(labels, [_rows_up_to(sketch, edges) for sketch in sketches])


def describe_bound(edge: float, above: bool) -> str:
    """The values on one side of a bin's edge. The edge that gives a repeated value its own bin lies just below it.

    >>> describe_bound(5.0, above=True), describe_bound(np.nextafter(5.0, 0), above=True)
    ('above 5', 'at least 5')
    """
    next_value = math.nextafter(edge, math.inf)
    if len(str(next_value)) < len(str(edge)):  # the value of the data is the one with fewer digits
        return f"{'at least' if above else 'below'} {_format_bound(next_value)}"
    return f"{'above' if above else 'at most'} {_format_bound(edge)}"


def _format_bound(value: float) -> str:
    """Six significant digits, or more where they are needed to reach the second decimal."""
    return f"{value:z,.6g}" if abs(value) < _LARGE_BOUND else f"{round(value, 2):,.15g}"


def _rows_up_to(sketch: QuantileSketch, edges: Floats) -> Floats:
    """The rows between each edge and the one before, and then those above the last."""
    if not sketch.count:
        return np.zeros(len(edges) + 1)
    return np.diff(sketch.cdf(edges)[1], prepend=0, append=1) * sketch.count


class NumericScan(ColumnScan):
    """Sketches the reference's distribution, from which the edges are read."""

    kind = NumericColumn

    def add(self, chunk: Chunk) -> None:
        self.sketch = self.sketch.merge(QuantileSketch.of_column(chunk, self.name))
        if self.is_segment:
            self.levels.add(chunk, self.name)

    def fit(self, bins: int) -> NumericColumn:
        edges, coarse, buckets = choose_bins(self.sketch, self.role, bins)
        record = ColumnRecord(
            self.name,
            self.role,
            numeric=True,
            edges=edges,
            coarse=coarse,
            levels=[],
            buckets=buckets,
            calendar=self.calendar,
        )
        return NumericColumn(hide_numbers(record, self.sketch, self.salt, self.hidden))
