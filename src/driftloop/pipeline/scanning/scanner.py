"""Scans the logs window by window, into profiles, samples and performance. Nothing here touches the store."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

import pyarrow as pa

from driftloop.config import Monitor
from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Window
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.window_performance import PerformanceReader, WindowPerformance
from driftloop.core.profiling.form import WindowForm
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.sample import SAMPLE_ROWS, Sampler, reference_sample_rows
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.statistics.base import Resources, WindowData
from driftloop.core.statistics.forms.reader import FormReader
from driftloop.pipeline.scanning import pushdown_performance
from driftloop.pipeline.scanning.pushdown import PushedDownSpan
from driftloop.pipeline.scanning.streaming import by_window, distinct_rows
from driftloop.warehouse.counts import count_rows
from driftloop.warehouse.prediction_log import PredictionLog

# As many windows share one query as fit in this much memory, by the rough costs below.
_BYTES_PER_QUERY = 200_000_000
_BYTES_PER_WINDOW = 20_000
_BYTES_PER_BIN = 8
_BYTES_PER_SAMPLED_VALUE = 40  # in the sample, and in the column's sketch
_COLUMNS_FOR_PERFORMANCE = 20  # a window's performance costs about as much as this many more columns
# A warehouse's sample is only about the size asked for, so more is fetched than the window's sample keeps.
_FETCHED_SAMPLE_ROWS = 4 * SAMPLE_ROWS


@dataclass
class WindowScan:
    """What a scan found in one window. It has a profile and a sample only if its inputs were read, and it had rows."""

    window: Window
    profile: Profile | None = None
    sampler: Sampler | None = None
    performance: WindowPerformance = field(default_factory=WindowPerformance)

    @property
    def sample_rows(self) -> pa.Table | None:
        """With every column that was read, labels included."""
        return self.sampler.rows if self.sampler else None

    def add_inputs(self, schema: ProfileSchema, profile: Profile | None, rows: pa.Table) -> None:
        """Take in the profile of more of the window, and its rows or a sample of them."""
        self.profile = self.profile.merge(profile) if self.profile and profile else profile
        self.sampler = self.sampler or Sampler(SAMPLE_ROWS, [TIME, *schema.index])
        self.sampler.add(rows)

    def data(self, schema: ProfileSchema, resources: Resources) -> WindowData:
        """What statistics may look at. That leaves out the labels, which in a catch-up would be from the future."""
        rows = self.sampler.rows if self.sampler else pa.table({})
        present = set(rows.column_names)
        sample = Chunk(rows.select([name for name in (TIME, *schema.input_columns) if name in present]))
        return WindowData(self.profile or Profile.empty(schema), sample, self.window, resources)

    def form(self, reader: FormReader, data: WindowData) -> WindowForm:
        """The window's form. `data` is this scan's, whose sample the statistics have already decoded."""
        return reader.read(self.window, data.profile, data.sample, self.sampler.repeated_share if self.sampler else 0.0)


def performance_reader(
    monitor: Monitor, baseline: Baseline, labels: LabelBaseline | None, start: datetime, clock: datetime
) -> PerformanceReader | None:
    """For windows from `start`, with the labels that had come by `clock`. None if the monitor has no labels."""
    if baseline.target.label is None:
        return None
    span = Window(start, max(start, clock))
    return PerformanceReader(baseline.target, baseline.reference, labels, monitor.calendar, span, monitor.horizon)


class WindowScanner:
    """Profiles windows' inputs if given a schema, and reads their performance if given a reader.

    A large window in a column store is aggregated there. All others are streamed, many to a query.
    """

    def __init__(
        self,
        log: PredictionLog,
        schema: ProfileSchema | None = None,
        reader: PerformanceReader | None = None,
        extra_columns: Sequence[str] = (),
        *,
        samples_only: bool = False,
    ) -> None:
        """`extra_columns` are wanted only in the samples. With `samples_only`, no profile is made."""
        self._samples_only = samples_only
        self._log, self._schema, self._reader = log, schema, reader
        self._columns = [*(schema.input_columns if schema else ()), *(reader.columns if reader else ()), *extra_columns]

    def scan(self, windows: list[Window], typical_rows: float) -> Iterator[WindowScan]:
        """Each window's scan, in order. `typical_rows` is how many a window is expected to have."""
        group_size = max(int(_BYTES_PER_QUERY // self._bytes_per_window(typical_rows)), 1)
        for first in range(0, len(windows), group_size):
            scans = deque(self._scan_group(windows[first : first + group_size]))
            while scans:
                yield scans.popleft()  # so that each is freed once the caller has done with it

    def _bytes_per_window(self, typical_rows: float) -> float:
        bins = len(self._schema.segments) * int(self._schema.offsets[-1]) if self._schema else 0
        columns = len(self._columns) + (_COLUMNS_FOR_PERFORMANCE if self._reader else 0)
        sampled_values = min(typical_rows + 1, 2 * SAMPLE_ROWS) * columns
        return _BYTES_PER_WINDOW + _BYTES_PER_BIN * bins + _BYTES_PER_SAMPLED_VALUE * sampled_values

    def _scan_group(self, windows: list[Window]) -> list[WindowScan]:
        scans = [WindowScan(window) for window in windows]
        pushed_down: set[Window] = set()
        if self._log.pushes_down:
            for scan, row_count in zip(scans, count_rows(self._log, windows), strict=True):
                if self._push_down(scan, row_count):
                    pushed_down.add(scan.window)
        # One query for each run of neighbours, so that none reads the rows of a window that was pushed down.
        for is_done, neighbours in groupby(scans, lambda scan: scan.window in pushed_down):
            if not is_done:
                self._stream(list(neighbours))
        return scans

    def _stream(self, scans: list[WindowScan]) -> None:
        windows = [scan.window for scan in scans]
        tables = self._log.scan(Window(windows[0].start, windows[-1].end), self._columns)
        for index, chunk in by_window(tables, windows):
            scan = scans[index]
            if self._schema:
                inputs = distinct_rows(chunk)
                profile = None if self._samples_only else Profile.of(self._schema, inputs)
                scan.add_inputs(self._schema, profile, inputs.table)
            if self._reader:
                scan.performance = scan.performance.merge(self._reader.read(scan.window, chunk))

    def _push_down(self, scan: WindowScan, row_count: int) -> bool:
        """Aggregate the window in the warehouse. Returns false, having done nothing, if it should be streamed."""
        log, schema, reader = self._log, self._schema, self._reader
        # Estimates of performance rest on the sample, so they get a larger one.
        sample_rows = reference_sample_rows(len(log.tables[0].names)) if reader else _FETCHED_SAMPLE_ROWS
        span = PushedDownSpan.open(log, scan.window, self._columns, sample_rows, row_count)
        if span is None:
            return False
        if schema:
            inputs = distinct_rows(span.sample)
            scan.add_inputs(schema, None if self._samples_only else span.profile(schema, inputs), inputs.table)
        if reader and pushdown_performance.can_push_down(log, reader.task):
            scan.performance = pushdown_performance.read(span, reader)
        elif reader:
            WindowScanner(log, reader=reader)._stream([scan])
        return True
