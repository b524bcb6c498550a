"""Reads bounded samples of the logs' recent rounds, to decide whether and how to retrain."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.values import concat
from driftloop.core.data.windows import EPOCH, Calendar, Window
from driftloop.core.profiling.sample import Sampler
from driftloop.core.retraining import probe
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.retraining.probe import RetrainProbe
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.scanning import pushdown
from driftloop.pipeline.scanning.streaming import by_window
from driftloop.pipeline.sources import Sources

# The size of a round's sample trades the precision of the quick models against their time and memory.
# It is a number of cells, so that wide logs give fewer rows, within these bounds.
_CELLS_PER_ROUND = 100_000
_MIN_ROWS_PER_ROUND = 500
_MAX_ROWS_PER_ROUND = 3_000
# A warehouse that samples for us is asked for this many times the rows, since some rounds are busier than others.
_OVERSAMPLING = 2
# How many rounds ahead a catch-up reads in one scan.
_ROUNDS_PER_SCAN = 40


def rounds_of(sources: Sources, baseline: Baseline) -> Calendar:
    """The calendar of rounds, in which retraining counts time."""
    return probe.round_calendar(sources.monitor.calendar, baseline.typical_rows)


def faulty_spans(context: RunContext) -> list[Window]:
    """The periods whose rows are not fit to train or test on, because of a data fault.

    An accepted fault is the new normal, so then it is everything before the fault that is left out.
    """
    spans = []
    for incident in context.store.incidents.all():
        if incident.action != "fix_data":
            continue
        if incident.accepted_at:
            spans.append(Window(EPOCH, incident.estimated_start))
        else:
            last_faulty_window = context.monitor.calendar.at(incident.last_off_window)
            spans.append(Window(incident.estimated_start, last_faulty_window.end))
    return spans


def read(
    sources: Sources,
    baseline: Baseline,
    span: Window,
    *,
    rows_per_round: int | None = None,
    extra_columns: Sequence[str] = (),
) -> LabelledSample:
    """Sample each round in a span of the logs, with the rows' labels and logged outputs."""
    schema, target, settings = baseline.reference.schema, baseline.target, sources.monitor.retrain
    rounds = list(rounds_of(sources, baseline).cover(*span))
    size = rows_per_round or min(max(_CELLS_PER_ROUND // len(schema.columns), _MIN_ROWS_PER_ROUND), _MAX_ROWS_PER_ROUND)

    samplers: dict[int, Sampler] = defaultdict(lambda: Sampler(size, [TIME, *schema.index]))
    if rounds:
        columns = [*schema.index, *target.columns, *extra_columns]
        tables = pushdown.scan_or_sample(sources.log, span, columns, _OVERSAMPLING * size * len(rounds))
        for round_number, chunk in by_window(tables, rounds):
            samplers[round_number].add(chunk.table)

    sampled = [samplers[round_number].rows for round_number in sorted(samplers)]
    rows = Chunk(concat(sampled)) if sampled else Chunk.empty()
    return LabelledSample(rows, schema, target, settings.loss if settings else None)


class ProbeRunner:
    """Probes each round once its labels are in, to see whether a fresh model would have done better on it.

    Windows are given in time order, up to `until`. One sample serves many rounds.
    """

    def __init__(self, sources: Sources, baseline: Baseline, label_delay: timedelta, until: datetime) -> None:
        self._sources = sources
        self._baseline = baseline
        self._label_delay = label_delay
        self._until = until
        self._rounds = rounds_of(sources, baseline)
        self._sample: LabelledSample | None = None
        self._sampled_until = EPOCH

    def probe_after(self, window: Window) -> RetrainProbe | None:
        """The probe of the round whose labels came in during this window, if there is such a round."""
        tested = probe.tested_round(self._rounds, window.end, self._label_delay)
        already_probed = tested == probe.tested_round(self._rounds, window.start, self._label_delay)
        served_by_earlier_model = tested.start < self._baseline.start
        if already_probed or served_by_earlier_model:
            return None
        return probe.run_probe(self._sample_covering(tested), tested, window.end)

    def _sample_covering(self, tested: Window) -> LabelledSample:
        """A sample of this round and of the rounds that a probe of it trains on."""
        if self._sample is None or self._sampled_until < tested.end:
            size = self._rounds.size
            # The middle of the first round is looked up, since a change of the clocks can move its start.
            start = self._rounds.at(tested.start - (probe.TRAINING_ROUNDS - 0.5) * size).start
            end = min(self._rounds.ceil(tested.end + _ROUNDS_PER_SCAN * size), self._until)
            self._sample = read(self._sources, self._baseline, Window(start, end))
            self._sampled_until = end
        return self._sample
