"""Reads bounded samples of the logs' recent rounds, to decide whether and how to retrain."""

from collections import defaultdict
from collections.abc import Sequence

from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.values import concat
from driftloop.core.data.windows import EPOCH, Calendar, Window
from driftloop.core.profiling.sample import Sampler
from driftloop.core.retraining.evidence import DISREGARDED
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.retraining.rounds import round_calendar
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.scanning import pushdown
from driftloop.pipeline.scanning.streaming import by_window
from driftloop.pipeline.sources import Sources
from driftloop.store.records import IncidentRecord

# The size of a round's sample trades the precision of the quick models against their time and memory.
# It is a number of cells, so that wide logs give fewer rows, within these bounds.
_CELLS_PER_ROUND = 100_000
_MIN_ROWS_PER_ROUND = 500
_MAX_ROWS_PER_ROUND = 3_000
# A warehouse that samples for us is asked for this many times the rows, since some rounds are busier than others.
_OVERSAMPLING = 2


def rounds_of(sources: Sources, baseline: Baseline) -> Calendar:
    """The calendar of rounds, in which retraining counts time."""
    return round_calendar(sources.monitor.calendar, baseline.typical_rows)


def faulty_spans(context: RunContext) -> list[Window]:
    """The periods whose rows are not fit to train or test on, because their inputs, outputs or labels were broken.

    An accepted fault in a feature's or the label's values is the new normal, so then all that came before is left out.
    """
    baseline = context.store.baselines.current()
    trained_on = {*baseline.features, baseline.target.label}
    spans = []
    for incident in context.store.incidents.all():
        if incident.redefined_column and incident.top_column in trained_on:
            spans.append(Window(EPOCH, incident.estimated_start))
        elif incident.action == "fix_data" and incident.resolution not in DISREGARDED:
            spans.append(_rows_of(incident, context.monitor.calendar))
    return spans


def bad_release_spans(context: RunContext) -> list[Window]:
    """The periods in which a worse version served some of the rows, so that the logged outputs wrong the champion."""
    return [
        _rows_of(incident, context.monitor.calendar)
        for incident in context.store.incidents.all()
        if incident.kind == "release" and incident.resolution not in DISREGARDED
    ]


def _rows_of(incident: IncidentRecord, calendar: Calendar) -> Window:
    """From when its first rows were logged to the end of the last window that showed it."""
    return Window(incident.estimated_start, calendar.at(incident.last_off_window).end)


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
