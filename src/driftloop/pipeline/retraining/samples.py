"""Reads bounded samples of recent rounds, to judge whether and how to retrain."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.values import concat
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.profiling.sample import Sample
from driftloop.core.retraining import probe
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.retraining.probe import RetrainProbe
from driftloop.pipeline.scanning import pushdown
from driftloop.pipeline.scanning.streaming import by_window
from driftloop.pipeline.sources import Sources

_CELLS_A_ROUND = 100_000
_ROUNDS_A_SCAN = 40


def rounds_of(sources: Sources, baseline: Baseline) -> Calendar:
    return probe.rounds(sources.monitor.calendar, baseline.typical_rows)


def read(
    sources: Sources, baseline: Baseline, span: Window, rows_a_round: int | None = None, also: Sequence[str] = ()
) -> LabelledSample:
    schema, target, retrain = baseline.reference.schema, baseline.target, sources.monitor.retrain
    rounds, samples = list(rounds_of(sources, baseline).cover(*span)), dict[int, Sample]()
    size = rows_a_round or min(max(_CELLS_A_ROUND // len(schema.columns), 500), 3_000)
    names = [*schema.index, *target.columns, *also]
    tables = pushdown.scan_or_sample(sources.log, span, names, 2 * size * len(rounds)) if rounds else iter(())
    for index, chunk in by_window(tables, rounds):
        sample = Sample.of(chunk.table, size, [TIME, *schema.index])
        samples[index] = samples[index].merge(sample) if index in samples else sample
    chunk = Chunk(concat([samples[index].rows for index in sorted(samples)])) if samples else Chunk.empty()
    return LabelledSample(chunk, schema, target, retrain.loss if retrain else None)


class ProbeRunner:
    """Assesses each round as it ends. A catch-up reads many rounds at once."""

    def __init__(self, sources: Sources, baseline: Baseline, delay: timedelta, until: datetime) -> None:
        self._sources, self._baseline, self._delay, self._until = sources, baseline, delay, until
        self._rounds = rounds_of(sources, baseline)
        self._held: tuple[Window, LabelledSample] | None = None

    def at(self, window: Window) -> RetrainProbe | None:
        tested, size = probe.tested_round(self._rounds, window.end, self._delay), self._rounds.size
        # Only when a new round's labels are in, and only where it was this baseline's model that served it.
        if tested == probe.tested_round(self._rounds, window.start, self._delay) or tested.start < self._baseline.start:
            return None
        if self._held is None or self._held[0].end < tested.end:
            start = self._rounds.at(tested.start - (probe.TRAINING_ROUNDS - 0.5) * size).start
            span = Window(start, min(self._rounds.ceil(tested.end + _ROUNDS_A_SCAN * size), self._until))
            self._held = span, read(self._sources, self._baseline, span)
        return probe.assess(self._held[1], tested, window.end)
