"""The rows that a baseline is fitted to, from a span of the log or from a table, and the two passes over them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from driftloop.config import Monitor
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Window
from driftloop.core.profiling.columns.base import ColumnScan, InspectedRows, Role
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.sample import SAMPLE_ROWS, Sampler, reference_sample_rows
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.errors import InputError, nearest
from driftloop.pipeline.baselines.watched_columns import (
    mark_calendar_columns,
    mark_identifiers,
    reference_roles,
    start_scans,
)
from driftloop.pipeline.scanning.pushdown import PushedDownSpan
from driftloop.pipeline.scanning.streaming import peek, rechunk, scan_chunks
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import Table


class FirstPass(NamedTuple):
    """What the first pass learnt: enough to choose each column's bins, and a sample to fit detectors to."""

    scans: list[ColumnScan]
    sample: pa.Table
    row_count: int


class ReferenceRows(ABC):
    """The columns `roles` of some reference rows."""

    def __init__(self, monitor: Monitor, roles: dict[str, Role]) -> None:
        self._monitor, self.roles = monitor, roles

    @abstractmethod
    def _read(self) -> Iterator[pa.Table]: ...

    @abstractmethod
    def _is_untyped(self, column: str) -> bool: ...

    @abstractmethod
    def _no_rows_error(self) -> InputError: ...

    @abstractmethod
    def _times(self, sample: pa.Table) -> pa.ChunkedArray | None:
        """The rows' timestamps, if they all have one."""

    def _start_scans(self, first_rows: pa.Table) -> list[ColumnScan]:
        return start_scans(self._monitor, self.roles, first_rows, set(filter(self._is_untyped, self.roles)))

    def _sampler(self) -> Sampler:
        return Sampler(reference_sample_rows(len(self.roles)), [TIME, *self.roles])

    def _with_times(self, sample: pa.Table, times: pa.ChunkedArray) -> InspectedRows:
        """Times without a zone are on the monitor's clock already."""
        zone = str(self._monitor.calendar.zone) if times.type.tz else None
        local_times = pc.local_timestamp(times.cast(pa.timestamp("us", zone), safe=False))
        return InspectedRows(Chunk(sample), local_times.cast(pa.int64()).to_numpy())

    def first_pass(self) -> FirstPass:
        """The first pass, after which ids and calendar columns are known for what they are."""
        first, chunks = peek(rechunk(self._read()))
        if first is None:
            raise self._no_rows_error()
        scans, sampler = self._start_scans(first.table), self._sampler()
        row_count = scan_chunks(scans, sampler.passing(chunks))
        # The sample spans all the times. Without them, the order of the rows stands in, which only the first keep.
        times = self._times(sampler.rows)
        inspected = InspectedRows(first) if times is None else self._with_times(sampler.rows, times)
        mark_identifiers(self._monitor, scans, inspected)
        mark_calendar_columns(self._monitor, scans, inspected)
        return FirstPass(scans, sampler.rows, row_count)

    def profile(self, schema: ProfileSchema) -> Profile:
        """The second pass, which counts the rows in the schema's bins."""
        return Profile.of_chunks(schema, rechunk(self._read()), self.roles)


class TableRows(ReferenceRows):
    """A reference table, with those of the watched columns that it holds."""

    def __init__(self, monitor: Monitor, table: Table, roles: dict[str, Role]) -> None:
        for name in (*(monitor.features or ()), *monitor.segment_columns):
            if name not in roles or not table.find(name):
                raise InputError(f"the reference {table.title} has no column {name!r}. {nearest(name, table.names)}")
        super().__init__(monitor, reference_roles(table, roles))
        self._table = table

    def _read(self) -> Iterator[pa.Table]:
        return self._table.read(list(dict.fromkeys([*self.roles, self._monitor.source.timestamp])))

    def _times(self, sample: pa.Table) -> pa.ChunkedArray | None:
        name = self._monitor.source.timestamp
        if name not in sample.column_names or not pa.types.is_timestamp(sample[name].type):
            return None
        return None if sample[name].null_count else sample[name]

    def _is_untyped(self, column: str) -> bool:
        return self._table.is_untyped(self._table.find(column) or "")

    def _no_rows_error(self) -> InputError:
        return InputError(f"the reference {self._table.title} has no rows; fill it")


class LogRows(ReferenceRows):
    """A span of the log. If it is large and in a column store, both passes are pushed down."""

    def __init__(
        self, log: PredictionLog, span: Window, roles: dict[str, Role], sampled_too: Iterable[str] = ()
    ) -> None:
        """`sampled_too` are columns that only the sample needs."""
        super().__init__(log.monitor, roles)
        self._log, self._span, self._columns = log, span, [*roles, *sampled_too]

    def _read(self) -> Iterator[pa.Table]:
        return self._log.scan(self._span, self._columns)

    def _times(self, sample: pa.Table) -> pa.ChunkedArray:
        return sample[TIME].cast(pa.timestamp("us", "UTC"))

    def _is_untyped(self, column: str) -> bool:
        location = self._log.locate(column)
        return location is not None and location.is_untyped

    def _no_rows_error(self) -> InputError:
        start, end = map(self._monitor.calendar.name, self._span)
        return InputError(
            f"the logs have no rows from {start} to {end}; check reference, source.timestamp and timezone"
        )

    def first_pass(self) -> FirstPass:
        span = PushedDownSpan.open(self._log, self._span, self._columns, reference_sample_rows(len(self.roles)))
        if span is None:
            return super().first_pass()
        # The warehouse's sample is in time order. In hash order, any leading part of it is a fair sample too.
        sampler = self._sampler()
        sampler.add(span.sample.table)
        scans, inspected = self._start_scans(sampler.rows), self._with_times(sampler.rows, self._times(sampler.rows))
        mark_identifiers(self._monitor, scans, inspected)  # first, since their levels are not worth counting
        span.scan_columns(scans, inspected.chunk)
        mark_calendar_columns(self._monitor, scans, inspected)
        return FirstPass(scans, sampler.rows, span.aggregates.count)

    def profile(self, schema: ProfileSchema) -> Profile:
        span = PushedDownSpan.open(self._log, self._span, list(self.roles), SAMPLE_ROWS)
        return super().profile(schema) if span is None else span.profile(schema, span.sample, self.roles)
