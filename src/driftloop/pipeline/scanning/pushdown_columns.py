"""How each kind of column is measured in a warehouse. A kind that is not in `PUSH_DOWNS` is streamed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import Column, ColumnProfile, ColumnScan
from driftloop.core.profiling.columns.categorical import MAX_LEVELS, CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.warehouse.aggregates import MAX_GROUPS, Aggregates
from driftloop.warehouse.histogram_sql import MAX_SCALE, Quantity

_IQR_OF_NORMAL = 1.35  # in standard deviations
_SCALES_IN_RANGE = 100  # for a column whose middle half is one value


class ColumnPushDown(Protocol):
    """A kind's two passes over the rows, as aggregate queries. Each takes all that kind's columns, to share queries."""

    needs_numbers: bool  # whether the warehouse itself must hold the column as numbers

    def scan(self, aggregates: Aggregates, scans: Sequence[ColumnScan], sample: Chunk) -> None:
        """As `ColumnScan.add` for all the rows."""

    def profile(
        self, aggregates: Aggregates, schema: ProfileSchema, columns: Sequence[Any], sample: Chunk, segment_sizes: Ints
    ) -> dict[str, ColumnProfile]:
        """As `Column.profile` for all the rows, by the column's name."""


def column_quantity(name: str, sample: Chunk, edges: Floats) -> Quantity:
    """A column to make a histogram of, whose fine bins are narrowest where the sample's values are densest."""
    sketch = QuantileSketch.of_column(sample, name)
    lower_quartile, median, upper_quartile = np.nan_to_num(sketch.quantile([0.25, 0.5, 0.75]))
    with np.errstate(over="ignore"):
        scale = (upper_quartile - lower_quartile) / _IQR_OF_NORMAL
        if not scale and sketch.count:
            scale = np.ptp(sketch.values) / _SCALES_IN_RANGE
    scale = np.clip(scale or 1.0, 1 / MAX_SCALE, MAX_SCALE)
    return Quantity([name], edges=edges, center=float(median), scale=float(scale))


class NumericPushDown:
    """Fine histograms give the sketch. None of their bins crosses an edge of the column, so counts are exact."""

    needs_numbers = True

    def scan(self, aggregates: Aggregates, scans: Sequence[ColumnScan], sample: Chunk) -> None:
        quantities = [column_quantity(scan.name, sample, np.empty(0)) for scan in scans]
        for scan, bins in zip(scans, aggregates.histograms(quantities, refine=True), strict=True):
            scan.sketch = bins.sketch()

    def profile(
        self,
        aggregates: Aggregates,
        schema: ProfileSchema,
        columns: Sequence[NumericColumn],
        sample: Chunk,
        segment_sizes: Ints,
    ) -> dict[str, ColumnProfile]:
        """One fine histogram of all the rows, and a coarse one for each segment column."""
        parts = {column.name: ColumnProfile.empty(len(segment_sizes), column.width) for column in columns}
        quantities = [column_quantity(column.name, sample, _all_edges(column)) for column in columns]
        for column, bins in zip(columns, aggregates.histograms(quantities, refine=True), strict=True):
            bins.fill_all_rows(parts[column.name], column)
        # Segments have no sketch, so they need no finer bins than the column's own.
        coarse_quantities = [replace(quantity, scale=0) for quantity in quantities]
        for segment_column in schema.segment_levels:
            segments = [schema.segments.index(segment) for segment in schema.segments_of([segment_column])]
            for column, bins in zip(columns, aggregates.histograms(coarse_quantities, [segment_column]), strict=True):
                members = schema.segment_rows(bins.chunk())
                for segment in segments:
                    bins.fill_segment(parts[column.name], column, segment, members[segment - 1])
        return parts


def _all_edges(column: NumericColumn) -> Floats:
    """Those of its bins and of its buckets. Buckets are closed on the left, so theirs move just below."""
    return np.concatenate([column.edges, np.nextafter(column.buckets[1:-1], -np.inf)])


class CategoricalPushDown:
    """The warehouse counts each level, and the counts are then read as weighted rows."""

    needs_numbers = False

    def scan(self, aggregates: Aggregates, scans: Sequence[ColumnScan], sample: Chunk) -> None:
        for scan, groups in zip(scans, aggregates.level_counts([[scan.name] for scan in scans]), strict=True):
            scan.add(groups)

    def profile(
        self,
        aggregates: Aggregates,
        schema: ProfileSchema,
        columns: Sequence[CategoricalColumn],
        sample: Chunk,
        segment_sizes: Ints,
    ) -> dict[str, ColumnProfile]:
        """Identifiers get a far lower limit on their groups, since nearly every row would be one."""
        watched = [column for column in columns if column.role != "identifier"]
        identifiers = [column for column in columns if column.role == "identifier"]
        parts = {}
        for chosen, max_groups in ((watched, MAX_GROUPS), (identifiers, MAX_LEVELS)):
            keys = [[column.name, *schema.segment_levels] for column in chosen]
            for column, groups in zip(chosen, aggregates.level_counts(keys, max_groups), strict=True):
                part = parts[column.name] = column.profile(groups, schema.segment_rows(groups))
                # What the query's limit left out is too rare to be a level of its own.
                part.counts[:, column.unknown_bin] += segment_sizes - part.counts.sum(1) - part.missing
        return parts


PUSH_DOWNS: dict[type[Column], ColumnPushDown] = {
    NumericColumn: NumericPushDown(),
    CategoricalColumn: CategoricalPushDown(),
}
