"""One scan of the logs, measured window by window. Nothing here touches the store."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

import pyarrow as pa

from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Window
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.window_performance import PerformanceReader, WindowPerformance
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.sample import SAMPLE_ROWS, Sample, sample_rows
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.statistics.base import Resources, WindowData
from driftloop.pipeline.scanning import pushdown
from driftloop.pipeline.scanning.streaming import by_window, originals
from driftloop.pipeline.sources import Sources
from driftloop.warehouse import checksums
from driftloop.warehouse.prediction_log import PredictionLog

_MEMORY = 200_000_000  # bytes of profiles held during one scan


@dataclass
class WindowScan:
    window: Window
    profile: Profile | None = None
    sample: Sample | None = None
    outcomes: WindowPerformance = field(default_factory=WindowPerformance)

    def add_inputs(self, schema: ProfileSchema, chunk: Chunk) -> None:
        profile = Profile.of(schema, chunk)
        sample = Sample.of(chunk.table, SAMPLE_ROWS, [TIME, *schema.index])
        self.profile = self.profile.merge(profile) if self.profile else profile
        self.sample = self.sample.merge(sample) if self.sample else sample

    def observed(self, schema: ProfileSchema, resources: Resources) -> WindowData:
        """Without the labels, which in a catch-up would be ones from the future."""
        rows = self.sample.rows if self.sample else pa.table({})
        sample = Chunk(rows.select([name for name in (TIME, *schema.sources) if name in rows.column_names]))
        return WindowData(self.profile or Profile.empty(schema), sample, self.window, resources)


def reader_for(
    sources: Sources, baseline: Baseline, labels: LabelBaseline | None, start: datetime, clock: datetime
) -> PerformanceReader | None:
    monitor = sources.monitor
    if baseline.target.label is None:
        return None
    span = Window(start, max(start, clock))
    return PerformanceReader(baseline.target, baseline.reference, labels, monitor.calendar, span, monitor.horizon)


def scan(
    sources: Sources, windows: list[Window], schema: ProfileSchema | None, reader: PerformanceReader | None, typical_rows: float,
    extra: list[str] | None = None,
) -> Iterator[WindowScan]:  # fmt: skip
    """Profile the inputs if given a grid, and read the labels if given a reader.

    As many windows share a scan as fit in a fixed amount of memory.
    """
    names = [*(schema.sources if schema else ()), *(reader.columns if reader else ()), *(extra or ())]
    bins = len(schema.segments) * int(schema.offsets[-1]) if schema else 0
    each = 40 * min(typical_rows + 1, 2 * SAMPLE_ROWS) * (len(names) + 20 * bool(reader)) + 8 * bins + 20_000
    log, step = sources.log, max(int(_MEMORY // each), 1)
    for first in range(0, len(windows), step):
        group = windows[first : first + step]
        found = [WindowScan(window) for window in group]
        counts = checksums.rows(log, group) if log.pushes_down else [0] * len(group)
        done = [_push_down(log, one, rows, names, schema, reader) for one, rows in zip(found, counts, strict=True)]
        for pushed, run in groupby(zip(found, done, strict=True), lambda pair: pair[1]):
            if not pushed:
                _stream(log, [one for one, _ in run], names, schema, reader)
        found.reverse()
        while found:
            yield found.pop()


def _stream(
    log: PredictionLog,
    found: list[WindowScan],
    names: list[str],
    schema: ProfileSchema | None,
    reader: PerformanceReader | None,
) -> None:
    windows = [one.window for one in found]
    for index, chunk in by_window(log.scan(Window(windows[0].start, windows[-1].end), names), windows):
        if schema:
            found[index].add_inputs(schema, originals(chunk))
        if reader:
            found[index].outcomes = found[index].outcomes.merge(reader.read(windows[index], chunk))


def _push_down(
    log: PredictionLog,
    found: WindowScan,
    rows: int,
    names: list[str],
    schema: ProfileSchema | None,
    reader: PerformanceReader | None,
) -> bool:
    """Returns whether it did."""
    wanted = sample_rows(len(log.tables[0].names)) if reader else 4 * SAMPLE_ROWS
    table = pushdown.sampled(log, found.window, names, wanted) if rows > pushdown.WHOLE_ROWS else None
    if table is None:
        return False
    if schema:
        once = originals(Chunk(table))
        found.profile = pushdown.profile(log, found.window, schema, once)
        found.sample = Sample.of(once.table, SAMPLE_ROWS, [TIME, *schema.index])
    if reader and pushdown.can_tally(log, reader.target):
        found.outcomes = pushdown.outcomes(log, found.window, reader, Chunk(table))
    elif reader:
        _stream(log, [found], reader.columns, None, reader)
    return True
