"""Fits the part of a baseline that needs labels, at set times, so that a catch-up fits what a live run would have."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import reduce

import numpy as np
import pyarrow as pa
from msgspec import structs

from driftloop.core.alarms.performance_rows import PerformanceRows
from driftloop.core.baseline import Baseline
from driftloop.core.data import values
from driftloop.core.data.arrivals import Arrivals, has_delay_bias
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricHistory
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Window, micros
from driftloop.core.performance import arrived_labels, slices
from driftloop.core.performance.calibration_glm import BinnedFeatures
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.window_performance import WindowPerformance
from driftloop.core.profiling import column_types
from driftloop.core.profiling.column_scan import ColumnScan, scan_columns
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.sample import Sample, sample_rows
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.tasks.target import LabelledOutputs, Target
from driftloop.errors import InputError
from driftloop.pipeline.scanning import pushdown, scanner
from driftloop.pipeline.scanning.streaming import rechunk
from driftloop.pipeline.sources import Sources

_LEAST_LABELS = 30
_MOST_CLASSES = 20  # with no task given, a label with more values than this is numeric


def fit_labels(
    sources: Sources, baseline: Baseline, tried: datetime | None, complete_until: datetime
) -> tuple[LabelBaseline | None, datetime | None]:
    """The fit if one is now possible, and the last time at which one was tried."""
    if tried is None and baseline.period is None and (fitted := _from_table(sources, baseline)):
        return fitted, baseline.start
    for moment in _attempts(sources, baseline, complete_until):
        if tried is None or moment > tried:
            tried = moment
            if fitted := _from_log(sources, baseline, moment):
                return fitted, tried
    return None, tried


def _attempts(sources: Sources, baseline: Baseline, until: datetime) -> Iterator[datetime]:
    calendar, period = sources.monitor.calendar, None if baseline.live else baseline.period
    step = max((period.end - period.start) / 2 if period else 7 * calendar.size, timedelta(days=7), calendar.size)
    moment = calendar.ceil(period.end if period else baseline.start + step)
    while moment <= until:
        yield moment
        moment, step = calendar.ceil(moment + step), step * 1.25


def _names(baseline: Baseline) -> list[str]:
    return list(dict.fromkeys([*baseline.target.columns, *baseline.reference.schema.index]))


def _scan_columns(target: Target, chunks: Iterator[Chunk], width: int) -> tuple[ColumnScan, Chunk] | None:
    """The label column of these labelled rows, and a sample of them."""
    column, sample = None, None
    for chunk in (chunk for chunk in chunks if len(chunk)):
        if column is None:
            labels = chunk.table[target.label]
            many = column_types.is_numeric(labels, True) and len(labels.unique()) > _MOST_CLASSES
            column = ColumnScan(target.label or "", "label", target.task == "regression" or (not target.task and many))
        scan_columns([column], [chunk])
        more = Sample.of(chunk.table, sample_rows(width), [TIME, *chunk.table.column_names])
        sample = sample.merge(more) if sample else more
    return (column, Chunk(sample.rows)) if column and sample and len(sample.rows) >= _LEAST_LABELS else None


def _labelled(chunk: Chunk, target: Target, as_of: int | None = None) -> Chunk:
    if target.label not in chunk.names:
        return Chunk.empty()
    if target.task == "regression":
        known = np.isfinite(chunk.numbers(target.label or "")[0])
    else:
        known = chunk.table[target.label].is_null(nan_is_null=True).to_numpy() == 0
    return Chunk(chunk.table.filter(pa.array(known if as_of is None else known & Arrivals.of(chunk).valid(as_of))))


def _table_labels(sources: Sources, baseline: Baseline) -> tuple[Reference, Chunk] | None:
    """The labels of a reference table that has them, with a sample of its rows."""
    table, target, names = sources.reference_table, baseline.target, _names(baseline)
    found = _scan_columns(target, (_labelled(chunk, target) for chunk in rechunk(table.read(names))), len(names))
    if found is None:
        return None
    schema = _label_schema(sources, baseline, found[0])
    chunks = rechunk(table.read([target.label or "", *schema.segment_levels]))
    return Reference(schema, reduce(Profile.merge, (Profile.of(schema, _labelled(c, target)) for c in chunks))), found[
        1
    ]


def _label_schema(sources: Sources, baseline: Baseline, column: ColumnScan) -> ProfileSchema:
    positive, classes = (
        baseline.target.positive,
        sorted({values.class_name(name) or "" for name in column.levels.counts}),
    )
    if positive and len(classes) > 1 and positive not in classes and classes != ["0", "1"]:
        raise InputError(
            f"{column.name} holds {', '.join(classes[:5])}, and never {positive!r}; "
            "set model.positive to the positive class"
        )
    return ProfileSchema([column.fit(sources.monitor.bins).record], baseline.reference.schema.segment_levels)


def _from_table(sources: Sources, baseline: Baseline) -> LabelBaseline | None:
    target = baseline.target
    if not all(sources.reference_table.find(name) for name in target.columns if name != target.version):
        return None
    found = _table_labels(sources, baseline)
    return found and _draft(baseline, baseline.start, timedelta(0), timedelta(0), *found)


def _draft(
    baseline: Baseline, since: datetime, hold: timedelta, delay: timedelta, reference: Reference, sample: Chunk
) -> LabelBaseline:
    """All but what is learnt from the reference's windows."""
    target, schema, column = baseline.target, baseline.reference.schema, reference.schema.columns[0]
    classes = None if column.numeric else list(dict.fromkeys(values.class_name(name) or "" for name in column.levels))
    scored, binned = LabelledOutputs.of(target, sample, classes), BinnedFeatures(schema, sample)
    estimator = PerformanceEstimator.fit(target, scored, binned)
    level = scored.label if scored.numeric else scored.truth[:, -1 if target.positive else 0]
    cuts = slices.choose(baseline.reference, baseline.influence, binned, level) if estimator.heads else []
    series = list(arrived_labels.LabelScorer(baseline.reference, estimator, cuts, sample, scored).declare())
    return LabelBaseline(since, hold, delay, reference, estimator, cuts, series, MetricHistory.of(len(series), []), {})


def _from_log(sources: Sources, baseline: Baseline, as_of: datetime) -> LabelBaseline | None:
    target, names, period = baseline.target, _names(baseline), None if baseline.live else baseline.period

    def look(span: Window) -> tuple[ColumnScan, Chunk] | None:
        sample = pushdown.sampled(sources.log, span, names, sample_rows(len(names)))
        chunks = rechunk([sample] if sample else sources.log.scan(span, names))
        found = _scan_columns(target, (_labelled(chunk, target, micros(as_of)) for chunk in chunks), len(names))
        if found and sample:
            pushdown.fill_column_scans(sources.log, span, [found[0]], found[1], as_of)
        return found

    span = period or Window(baseline.start, as_of)
    found = look(span)
    if found is None and span.end < as_of:  # labelling began after the reference
        found = look(span := Window(span.start, as_of))
    if found is None:
        return None
    column, sample = found
    windows = list(sources.monitor.calendar.cover(*span))
    hold, delay, settled = _delays(sources, baseline.target, column, sample, span, as_of)
    if not settled and as_of < span.start + 2 * sources.monitor.horizon:
        return None
    if hold:
        sample = Chunk(sample.table.filter(pa.array(Arrivals.of(sample).time < micros(as_of - hold))))
    trained_on = _table_labels(sources, baseline) if baseline.period is None else None
    schema = trained_on[0].schema if trained_on else _label_schema(sources, baseline, column)
    draft = _draft(baseline, as_of, hold, delay, Reference(schema, Profile.empty(schema)), sample)
    reader = scanner.reader_for(sources, baseline, draft, span.start, as_of)
    assert reader is not None
    reader.estimates = False  # limits do not need them
    mature = [window for window in windows if window.end + hold <= as_of]
    each, whole = [], WindowPerformance()
    scanned = scanner.scan(sources, mature, None, reader, baseline.typical_rows)
    for one in sources.progress(scanned, "Reading the reference's labels", len(mature)):
        cells = {moment: cell.for_storage() for moment, cell in one.outcomes.evidence.items()}
        whole = whole.merge(replace(one.outcomes, evidence=cells))
        each.append(one.outcomes.slim())
    if whole.labels is None:
        return None
    # After the last window's labels are due, only stragglers come, and they are not typical.
    counted = sources.monitor.calendar.cover(span.start + hold, min(as_of, span.end + hold) if hold else as_of)
    history = [
        (window, arrived_labels.read(whole.evidence.get(window.start), target, len(draft.series))) for window in counted
    ]
    reference = trained_on[0] if trained_on else Reference(schema, whole.labels)
    fitted = structs.replace(draft, reference=reference, history=MetricHistory.of(len(draft.series), history))
    return structs.replace(fitted, usual=PerformanceRows(target, baseline.reference, fitted).usual(whole, each))


def _delays(
    sources: Sources, target: Target, column: ColumnScan, sample: Chunk, span: Window, as_of: datetime
) -> tuple[timedelta, timedelta, bool]:
    """How long labels must wait to be judged, how long most take, and whether enough time has passed to know that."""
    calendar, arrivals = sources.monitor.calendar, Arrivals.of(sample)
    edges = np.array([micros(span.start), *(micros(window.end) for window in calendar.cover(span.start, as_of))])
    delays = arrivals.windows(edges, arrivals.arrived) - arrivals.windows(edges, arrivals.time)
    longest = int(np.quantile(delays, 0.99, method="higher")) * calendar.size
    scored = LabelledOutputs.of(target, sample, None if column.numeric else [])
    labels = (
        np.searchsorted(np.sort(scored.label), scored.label)[:, None] * 1.0
        if scored.numeric
        else np.nan_to_num(scored.truth)
    )
    settled = longest <= 0.6 * (as_of - span.start) and (column.numeric or len(column.levels.counts) > 1)
    mature = arrivals.time < micros(as_of - longest)
    if mature.sum() < _LEAST_LABELS:
        return timedelta(0), timedelta(0), False
    is_telling = has_delay_bias(delays[mature], labels[mature], (arrivals.first != arrivals.arrived)[mature])
    usual = int(np.quantile(delays[mature], 0.8, method="higher")) * calendar.size
    return (longest, longest, settled) if is_telling else (timedelta(0), usual, settled)
