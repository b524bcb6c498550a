"""Measures a large span of the log inside a column store. What needs rows gets a sample; all else is aggregated."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import OFFLINE
from driftloop.core.data.windows import Window
from driftloop.core.profiling.columns.base import Column, ColumnScan
from driftloop.core.profiling.derived import DerivedMetric, power_sums
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.pipeline.scanning.pushdown_columns import PUSH_DOWNS
from driftloop.pipeline.scanning.streaming import rechunk, scan_chunks
from driftloop.warehouse.aggregates import Aggregates
from driftloop.warehouse.histogram_sql import Quantity
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.sampling import fetch_sample

logger = logging.getLogger(__name__)

MAX_STREAMED_ROWS = 100_000  # a span with no more than this is streamed, since its sample could be as large
_DERIVED_SCALE = 1e-3  # small beside a probability, so that fine bins are narrow enough for exact powers


@dataclass(frozen=True)
class PushedDownSpan:
    """A span of the log that is measured in the warehouse, with a sample of its rows."""

    aggregates: Aggregates
    sample: Chunk

    @classmethod
    def open(
        cls, log: PredictionLog, span: Window, columns: Sequence[str], sample_rows: int, row_count: int | None = None
    ) -> Self | None:
        """None where the span should be streamed. Give `row_count` if it is known, to save counting again."""
        if not log.pushes_down:
            return None
        aggregates = Aggregates(log, span, row_count=row_count)
        if aggregates.count <= MAX_STREAMED_ROWS:
            return None
        sample = fetch_sample(aggregates, columns, sample_rows)
        if sample is None:
            message = "%s: too many rows are identical to be sampled, so all are read; set source.id"
            logger.warning(message, log.monitor.name)
            return None
        return cls(aggregates, Chunk(sample))

    def labelled_by(self, moment: datetime) -> Self:
        """The same span, in which aggregates count only the rows that had a label by then."""
        return replace(self, aggregates=self.aggregates.labelled_by(moment))

    def can_aggregate(self, name: str, kind: type[Column]) -> bool:
        """Can the warehouse measure this column? If not, it is streamed."""
        return kind in PUSH_DOWNS and self._is_readable(name, PUSH_DOWNS[kind].needs_numbers)

    def _is_readable(self, name: str, as_numbers: bool) -> bool:
        """Masking a sensitive column, and reading numbers from text, are done in Python and not in SQL."""
        log = self.aggregates.log
        return name.removeprefix(OFFLINE) not in log.sensitive and (log.is_numeric(name) or not as_numbers)

    def _stream(self, columns: list[str]) -> Iterator[Chunk]:
        return rechunk(self.aggregates.log.scan(self.aggregates.span, columns))

    def scan_columns(self, scans: Sequence[ColumnScan], sample: Chunk) -> None:
        """The first pass over a reference, as `streaming.scan_chunks`. `sample` says where values are dense."""
        aggregated: dict[type[Column], list[ColumnScan]] = defaultdict(list)
        streamed = []
        for scan in scans:
            if scan.role == "identifier":  # it has as many levels as rows, and none of them is watched
                scan.add(sample)
            elif self.can_aggregate(scan.name, scan.kind):
                aggregated[scan.kind].append(scan)
            else:
                streamed.append(scan)
        for kind, of_kind in aggregated.items():
            PUSH_DOWNS[kind].scan(self.aggregates, of_kind, sample)
        if streamed:
            scan_chunks(streamed, self._stream([scan.name for scan in streamed]))

    def profile(self, schema: ProfileSchema, sample: Chunk, only: Container[str] | None = None) -> Profile:
        """As `Profile.of`. `sample` says where values are dense, and which columns the log has."""
        wanted = [column for column in schema.columns if only is None or column.name in only]
        logged = [column for column in wanted if column.name in sample.names]
        streamed = {column.name for column in logged if not self.can_aggregate(column.name, type(column))}
        profile = self._streamed_profile(schema, streamed)
        profile.rows[:] = self._segment_sizes(schema)
        self._aggregate_columns(profile, schema, [column for column in logged if column.name not in streamed], sample)
        for column in wanted:
            if column.name not in sample.names:
                profile.missing[:, schema.index[column.name]] = profile.rows
        return profile

    def _streamed_profile(self, schema: ProfileSchema, columns: set[str]) -> Profile:
        """Of those columns, and of the derived metrics that the warehouse cannot work out."""
        metrics = [metric for metric in schema.derived_metrics if not self._can_derive(metric)]
        inputs = [name for metric in metrics for name in metric.inputs] + sorted(columns)
        chunks = self._stream([*inputs, *schema.segment_levels]) if inputs else iter(())
        return Profile.of_chunks(schema, chunks, columns)

    def _segment_sizes(self, schema: ProfileSchema) -> Ints:
        (groups,) = self.aggregates.level_counts([list(schema.segment_levels)])
        sizes = np.empty(0, np.int64) if groups.weights is None else groups.weights
        return np.array([self.aggregates.count, *(sizes[rows].sum() for rows in schema.segment_rows(groups))])

    def _aggregate_columns(self, profile: Profile, schema: ProfileSchema, columns: list[Column], sample: Chunk) -> None:
        """Fill in these columns, and the derived metrics that the warehouse can work out."""
        for kind, push_down in PUSH_DOWNS.items():
            of_kind = [column for column in columns if type(column) is kind]
            parts = push_down.profile(self.aggregates, schema, of_kind, sample, profile.rows)
            profile.set_columns(schema, ((schema.index[name], part) for name, part in parts.items()))
        for index, metric in enumerate(schema.derived_metrics):
            if self._can_derive(metric):
                profile.derived_sums[index] = self._derived_sums(metric)

    def _can_derive(self, metric: DerivedMetric) -> bool:
        return all(self._is_readable(name, metric.numeric) for name in metric.inputs)

    def _derived_sums(self, metric: DerivedMetric) -> Floats:
        if not metric.numeric:
            (groups,) = self.aggregates.level_counts([metric.inputs])
            return metric.sums(groups)
        (bins,) = self.aggregates.histograms([Quantity(metric.inputs, metric.formula, scale=_DERIVED_SCALE)])
        return power_sums(bins.mean, bins.rows)


def scan_or_sample(log: PredictionLog, span: Window, columns: list[str], sample_rows: int) -> Iterator[pa.Table]:
    """The span's rows, or the warehouse's sample of them, for a reader that keeps only about that many anyway."""
    pushed_down = PushedDownSpan.open(log, span, columns, sample_rows)
    return log.scan(span, columns) if pushed_down is None else iter([pushed_down.sample.table])
