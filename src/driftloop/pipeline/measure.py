"""One scan of the logs, measured window by window. Nothing here touches the store."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

import pyarrow as pa

from driftloop.core.baseline import Baseline, LabelBaseline
from driftloop.core.chunk import Chunk
from driftloop.core.grid import Grid
from driftloop.core.labels.arrivals import TIME
from driftloop.core.labels.outcomes import OutcomeReader, Outcomes
from driftloop.core.profile import Profile
from driftloop.core.sample import SAMPLE_ROWS, Sample
from driftloop.core.statistics.base import Observed, Outside
from driftloop.core.windows import Window
from driftloop.pipeline.session import Warehouse
from driftloop.pipeline.windowing import by_window, originals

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
    step = max(int(_MEMORY // each), 1)
    for first in range(0, len(windows), step):
        group = windows[first : first + step]
        found = [Scanned(window) for window in group]
        for index, chunk in by_window(warehouse.log.scan(Window(group[0].start, group[-1].end), names), group):
            if grid:
                found[index].add_inputs(grid, originals(chunk))
            if reader:
                found[index].outcomes = found[index].outcomes.merge(reader.read(group[index], chunk))
        found.reverse()
        while found:
            yield found.pop()
