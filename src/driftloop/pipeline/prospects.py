"""Reads bounded samples of recent rounds, to judge whether and how to retrain."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from driftloop.core.baseline import Baseline
from driftloop.core.chunk import Chunk
from driftloop.core.labels.arrivals import TIME
from driftloop.core.retraining import prospect
from driftloop.core.retraining.prospect import Prospect
from driftloop.core.retraining.rows import Recent
from driftloop.core.sample import Sample
from driftloop.core.values import concat
from driftloop.core.windows import Calendar, Window
from driftloop.pipeline import pushdown
from driftloop.pipeline.session import Warehouse
from driftloop.pipeline.windowing import by_window

_CELLS_A_ROUND = 100_000
_ROUNDS_A_SCAN = 40


def rounds_of(warehouse: Warehouse, baseline: Baseline) -> Calendar:
    return prospect.rounds(warehouse.monitor.calendar, baseline.typical_rows)


def read(
    warehouse: Warehouse, baseline: Baseline, span: Window, rows_a_round: int | None = None, also: Sequence[str] = ()
) -> Recent:
    grid, target, retrain = baseline.reference.grid, baseline.target, warehouse.monitor.retrain
    rounds, samples = list(rounds_of(warehouse, baseline).cover(*span)), dict[int, Sample]()
    size = rows_a_round or min(max(_CELLS_A_ROUND // len(grid.columns), 500), 3_000)
    names = [*grid.index, *target.columns, *also]
    tables = pushdown.scan_or_sample(warehouse.log, span, names, 2 * size * len(rounds)) if rounds else iter(())
    for index, chunk in by_window(tables, rounds):
        sample = Sample.of(chunk.table, size, [TIME, *grid.index])
        samples[index] = samples[index].merge(sample) if index in samples else sample
    chunk = Chunk(concat([samples[index].rows for index in sorted(samples)])) if samples else Chunk.empty()
    return Recent(chunk, grid, target, retrain.loss if retrain else None)


class Prospector:
    """Assesses each round as it ends. A catch-up reads many rounds at once."""

    def __init__(self, warehouse: Warehouse, baseline: Baseline, delay: timedelta, until: datetime) -> None:
        self._warehouse, self._baseline, self._delay, self._until = warehouse, baseline, delay, until
        self._rounds = rounds_of(warehouse, baseline)
        self._held: tuple[Window, Recent] | None = None

    def at(self, window: Window) -> Prospect | None:
        tested, size = prospect.tested_round(self._rounds, window.end, self._delay), self._rounds.size
        # Only when a new round's labels are in, and only where it was this baseline's model that served it.
        if (
            tested == prospect.tested_round(self._rounds, window.start, self._delay)
            or tested.start < self._baseline.start
        ):
            return None
        if self._held is None or self._held[0].end < tested.end:
            start = self._rounds.at(tested.start - (prospect.TRAINING_ROUNDS - 0.5) * size).start
            span = Window(start, min(self._rounds.ceil(tested.end + _ROUNDS_A_SCAN * size), self._until))
            self._held = span, read(self._warehouse, self._baseline, span)
        return prospect.assess(self._held[1], tested, window.end)
