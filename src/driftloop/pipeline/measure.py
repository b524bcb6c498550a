"""One scan of the logs, measured window by window. Nothing here touches the store."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

import pyarrow as pa

from driftloop.core.baseline import Baseline, LabelBaseline
from driftloop.core.chunk import Chunk
from driftloop.core.grid import Grid
from driftloop.core.labels.arrivals import TIME
from driftloop.core.labels.outcomes import OutcomeReader, Outcomes
from driftloop.core.profile import Profile
from driftloop.core.sample import SAMPLE_ROWS, Sample, sample_rows
from driftloop.core.statistics.base import Observed, Outside
from driftloop.core.windows import Window
from driftloop.pipeline import pushdown
from driftloop.pipeline.session import Warehouse
from driftloop.pipeline.windowing import by_window, originals
from driftloop.warehouse import census
from driftloop.warehouse.log import Log

_MEMORY = 200_000_000  # bytes of profiles held during one scan


@dataclass
class Scanned:
    window: Window
    profile: Profile | None = None
    sample: Sample | None = None
    outcomes: Outcomes = field(default_factory=Outcomes)

    def add_inputs(self, grid: Grid, chunk: Chunk) -> None:
        profile = Profile.of(grid, chunk)
        sample = Sample.of(chunk.table, SAMPLE_ROWS, [TIME, *grid.index])
        self.profile = self.profile.merge(profile) if self.profile else profile
        self.sample = self.sample.merge(sample) if self.sample else sample

    def observed(self, grid: Grid, outside: Outside) -> Observed:
        """Without the labels, which in a catch-up would be ones from the future."""
        rows = self.sample.rows if self.sample else pa.table({})
        sample = Chunk(rows.select([name for name in (TIME, *grid.sources) if name in rows.column_names]))
        return Observed(self.profile or Profile.empty(grid), sample, self.window, outside)


def reader_for(
    warehouse: Warehouse, baseline: Baseline, labels: LabelBaseline | None, start: datetime, clock: datetime
) -> OutcomeReader | None:
    monitor = warehouse.monitor
    if baseline.target.label is None:
        return None
    span = Window(start, max(start, clock))
    return OutcomeReader(baseline.target, baseline.reference, labels, monitor.calendar, span, monitor.horizon)


def scan(
    warehouse: Warehouse, windows: list[Window], grid: Grid | None, reader: OutcomeReader | None, typical_rows: float,
    extra: list[str] | None = None,
) -> Iterator[Scanned]:  # fmt: skip
    """Profile the inputs if given a grid, and read the labels if given a reader.

    As many windows share a scan as fit in a fixed amount of memory.
    """
    names = [*(grid.sources if grid else ()), *(reader.columns if reader else ()), *(extra or ())]
    bins = len(grid.segments) * int(grid.offsets[-1]) if grid else 0
    each = 40 * min(typical_rows + 1, 2 * SAMPLE_ROWS) * (len(names) + 20 * bool(reader)) + 8 * bins + 20_000
    log, step = warehouse.log, max(int(_MEMORY // each), 1)
    for first in range(0, len(windows), step):
        group = windows[first : first + step]
        found = [Scanned(window) for window in group]
        counts = census.rows(log, group) if log.pushes_down else [0] * len(group)
        done = [_push_down(log, one, rows, names, grid, reader) for one, rows in zip(found, counts, strict=True)]
        for pushed, run in groupby(zip(found, done, strict=True), lambda pair: pair[1]):
            if not pushed:
                _stream(log, [one for one, _ in run], names, grid, reader)
        found.reverse()
        while found:
            yield found.pop()


def _stream(log: Log, found: list[Scanned], names: list[str], grid: Grid | None, reader: OutcomeReader | None) -> None:
    windows = [one.window for one in found]
    for index, chunk in by_window(log.scan(Window(windows[0].start, windows[-1].end), names), windows):
        if grid:
            found[index].add_inputs(grid, originals(chunk))
        if reader:
            found[index].outcomes = found[index].outcomes.merge(reader.read(windows[index], chunk))


def _push_down(
    log: Log, found: Scanned, rows: int, names: list[str], grid: Grid | None, reader: OutcomeReader | None
) -> bool:
    """Returns whether it did."""
    wanted = sample_rows(len(log.tables[0].names)) if reader else 4 * SAMPLE_ROWS
    table = pushdown.sampled(log, found.window, names, wanted) if rows > pushdown.WHOLE_ROWS else None
    if table is None:
        return False
    if grid:
        once = originals(Chunk(table))
        found.profile = pushdown.profile(log, found.window, grid, once)
        found.sample = Sample.of(once.table, SAMPLE_ROWS, [TIME, *grid.index])
    if reader and pushdown.can_tally(log, reader.target):
        found.outcomes = pushdown.outcomes(log, found.window, reader, Chunk(table))
    elif reader:
        _stream(log, [found], reader.columns, None, reader)
    return True
