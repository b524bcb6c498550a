"""Fits the part of a baseline that needs labels, at set times, so that a catch-up fits what a live run would have."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import reduce

import numpy as np
import pyarrow as pa

from driftloop.core import values
from driftloop.core.baseline import Baseline, LabelBaseline
from driftloop.core.chunk import Chunk
from driftloop.core.grid import Grid
from driftloop.core.labels import evidence, slices
from driftloop.core.labels.arrivals import TIME, Arrivals, telling
from driftloop.core.labels.expectation import Context
from driftloop.core.labels.forecast import Forecast
from driftloop.core.labels.outcomes import Outcomes
from driftloop.core.labels.report import Reporter
from driftloop.core.labels.target import Scored, Target
from driftloop.core.profile import Profile
from driftloop.core.reference import Reference
from driftloop.core.sample import Sample, sample_rows
from driftloop.core.series import Track
from driftloop.core.survey import ColumnSurvey, survey
from driftloop.core.windows import Window, micros
from driftloop.errors import InputError
from driftloop.pipeline import kinds, measure, pushdown
from driftloop.pipeline.session import Warehouse
from driftloop.pipeline.windowing import rechunk

_LEAST_LABELS = 30
_MOST_CLASSES = 20  # with no task given, a label with more values than this is numeric


def fit_labels(
    warehouse: Warehouse, baseline: Baseline, tried: datetime | None, complete_until: datetime
) -> tuple[LabelBaseline | None, datetime | None]:
    """The fit if one is now possible, and the last time at which one was tried."""
    if tried is None and baseline.period is None and (fitted := _from_table(warehouse, baseline)):
        return fitted, baseline.start
    for moment in _attempts(warehouse, baseline, complete_until):
        if tried is None or moment > tried:
            tried = moment
            if fitted := _from_log(warehouse, baseline, moment):
                return fitted, tried
    return None, tried


def _attempts(warehouse: Warehouse, baseline: Baseline, until: datetime) -> Iterator[datetime]:
    calendar, period = warehouse.monitor.calendar, None if baseline.live else baseline.period
    step = max((period.end - period.start) / 2 if period else 7 * calendar.size, timedelta(days=7), calendar.size)
    moment = calendar.ceil(period.end if period else baseline.start + step)
    while moment <= until:
        yield moment
        moment, step = calendar.ceil(moment + step), step * 1.25


def _names(baseline: Baseline) -> list[str]:
    return list(dict.fromkeys([*baseline.target.columns, *baseline.reference.grid.index]))


def _survey(target: Target, chunks: Iterator[Chunk], width: int) -> tuple[ColumnSurvey, Chunk] | None:
    """The label column of these labelled rows, and a sample of them."""
    column, sample = None, None
    for chunk in (chunk for chunk in chunks if len(chunk)):
        if column is None:
            labels = chunk.table[target.label]
            many = kinds.is_numeric(labels, True) and len(labels.unique()) > _MOST_CLASSES
            column = ColumnSurvey(
                target.label or "", "label", target.task == "regression" or (not target.task and many)
            )
        survey([column], [chunk])
        more = Sample.of(chunk.table, sample_rows(width), [TIME, *chunk.table.column_names])
        sample = sample.merge(more) if sample else more
    return (column, Chunk(sample.rows)) if column and sample and len(sample.keys) >= _LEAST_LABELS else None


def _labelled(chunk: Chunk, target: Target, as_of: int | None = None) -> Chunk:
    if target.label not in chunk.names:
        return Chunk.empty()
    if target.task == "regression":
        known = np.isfinite(chunk.numbers(target.label or "")[0])
    else:
        known = chunk.table[target.label].is_null(nan_is_null=True).to_numpy() == 0
    return Chunk(chunk.table.filter(pa.array(known if as_of is None else known & Arrivals.of(chunk).valid(as_of))))


def _table_labels(warehouse: Warehouse, baseline: Baseline) -> tuple[Reference, Chunk] | None:
    """The labels of a reference table that has them, with a sample of its rows."""
    table, target, names = warehouse.reference_table, baseline.target, _names(baseline)
    found = _survey(target, (_labelled(chunk, target) for chunk in rechunk(table.read(names))), len(names))
    if found is None:
        return None
    grid = _label_grid(warehouse, baseline, found[0])
    chunks = rechunk(table.read([target.label or "", *grid.segment_levels]))
    return Reference(grid, reduce(Profile.merge, (Profile.of(grid, _labelled(c, target)) for c in chunks))), found[1]


def _label_grid(warehouse: Warehouse, baseline: Baseline, column: ColumnSurvey) -> Grid:
    positive, classes = baseline.target.positive, sorted({values.class_name(name) or "" for name in column.counts})
    if positive and len(classes) > 1 and positive not in classes and classes != ["0", "1"]:
        raise InputError(
            f"{column.name} holds {', '.join(classes[:5])}, and never {positive!r}; "
            "set model.positive to the positive class"
        )
    return Grid([column.column(warehouse.monitor.bins)], baseline.reference.grid.segment_levels)


def _from_table(warehouse: Warehouse, baseline: Baseline) -> LabelBaseline | None:
    target = baseline.target
    if not all(warehouse.reference_table.find(name) for name in target.columns if name != target.version):
        return None
    found = _table_labels(warehouse, baseline)
    return found and _draft(baseline, baseline.start, timedelta(0), timedelta(0), *found)


def _draft(
    baseline: Baseline, since: datetime, hold: timedelta, delay: timedelta, reference: Reference, sample: Chunk
) -> LabelBaseline:
    """All but what is learnt from the reference's windows."""
    target, grid, column = baseline.target, baseline.reference.grid, reference.grid.columns[0]
    classes = None if column.numeric else list(dict.fromkeys(values.class_name(name) or "" for name in column.levels))
    scored, context = Scored.of(target, sample, classes), Context(grid, sample)
    forecast = Forecast.fit(target, scored, context)
    level = scored.label if scored.numeric else scored.truth[:, -1 if target.positive else 0]
    cuts = slices.choose(baseline.reference, baseline.influence, context, level) if forecast.heads else []
    series = list(evidence.Witness(baseline.reference, forecast, cuts, sample, scored).declare())
    return LabelBaseline(since, hold, delay, reference, forecast, cuts, series, Track.of(len(series), []), {})


def _from_log(warehouse: Warehouse, baseline: Baseline, as_of: datetime) -> LabelBaseline | None:
    target, names, period = baseline.target, _names(baseline), None if baseline.live else baseline.period

    def look(span: Window) -> tuple[ColumnSurvey, Chunk] | None:
        sample = pushdown.sampled(warehouse.log, span, names, sample_rows(len(names)))
        chunks = rechunk([sample] if sample else warehouse.log.scan(span, names))
        found = _survey(target, (_labelled(chunk, target, micros(as_of)) for chunk in chunks), len(names))
        if found and sample:
            pushdown.survey_columns(warehouse.log, span, [found[0]], found[1], as_of)
        return found

    span = period or Window(baseline.start, as_of)
    found = look(span)
    if found is None and span.end < as_of:  # labelling began after the reference
        found = look(span := Window(span.start, as_of))
    if found is None:
        return None
    column, sample = found
    windows = list(warehouse.monitor.calendar.cover(*span))
    hold, delay, settled = _delays(warehouse, baseline.target, column, sample, span, as_of)
    if not settled and as_of < span.start + 2 * warehouse.monitor.horizon:
        return None
    if hold:
        sample = Chunk(sample.table.filter(pa.array(Arrivals.of(sample).time < micros(as_of - hold))))
    trained_on = _table_labels(warehouse, baseline) if baseline.period is None else None
    grid = trained_on[0].grid if trained_on else _label_grid(warehouse, baseline, column)
    draft = _draft(baseline, as_of, hold, delay, Reference(grid, Profile.empty(grid)), sample)
    reader = measure.reader_for(warehouse, baseline, draft, span.start, as_of)
    assert reader is not None
    reader.estimates = False  # limits do not need them
    mature = [window for window in windows if window.end + hold <= as_of]
    each, whole = [], Outcomes()
    scanned = measure.scan(warehouse, mature, None, reader, baseline.typical_rows)
    for one in warehouse.progress(scanned, "Reading the reference's labels", len(mature)):
        cells = {moment: cell.for_storage() for moment, cell in one.outcomes.evidence.items()}
        whole = whole.merge(replace(one.outcomes, evidence=cells))
        each.append(one.outcomes.slim())
    if whole.labels is None:
        return None
    # After the last window's labels are due, only stragglers come, and they are not typical.
    counted = warehouse.monitor.calendar.cover(span.start + hold, min(as_of, span.end + hold) if hold else as_of)
    history = [
        (window, evidence.read(whole.evidence.get(window.start), target, len(draft.series))) for window in counted
    ]
    reference = trained_on[0] if trained_on else Reference(grid, whole.labels)
    fitted = replace(draft, reference=reference, track=Track.of(len(draft.series), history))
    return replace(fitted, usual=Reporter(target, baseline.reference, fitted).usual(whole, each))


def _delays(
    warehouse: Warehouse, target: Target, column: ColumnSurvey, sample: Chunk, span: Window, as_of: datetime
) -> tuple[timedelta, timedelta, bool]:
    """How long labels must wait to be judged, how long most take, and whether enough time has passed to know that."""
    calendar, arrivals = warehouse.monitor.calendar, Arrivals.of(sample)
    edges = np.array([micros(span.start), *(micros(window.end) for window in calendar.cover(span.start, as_of))])
    delays = arrivals.windows(edges, arrivals.arrived) - arrivals.windows(edges, arrivals.time)
    longest = int(np.quantile(delays, 0.99, method="higher")) * calendar.size
    scored = Scored.of(target, sample, None if column.numeric else [])
    labels = (
        np.searchsorted(np.sort(scored.label), scored.label)[:, None] * 1.0
        if scored.numeric
        else np.nan_to_num(scored.truth)
    )
    settled = longest <= 0.6 * (as_of - span.start) and (column.numeric or len(column.counts) > 1)
    mature = arrivals.time < micros(as_of - longest)
    if mature.sum() < _LEAST_LABELS:
        return timedelta(0), timedelta(0), False
    is_telling = telling(delays[mature], labels[mature], (arrivals.first != arrivals.arrived)[mature])
    usual = int(np.quantile(delays[mature], 0.8, method="higher")) * calendar.size
    return (longest, longest, settled) if is_telling else (timedelta(0), usual, settled)
