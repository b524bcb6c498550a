"""Fits the part of a baseline that needs labels, at set times, so that a catch-up fits what a live run would have."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import structs

from driftloop.core.alarms.performance_rows import PerformanceRows
from driftloop.core.baseline import Baseline
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricHistory
from driftloop.core.data.windows import Calendar, Window, micros
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.label_baseline import LabelBaseline, draft_label_baseline
from driftloop.core.performance.label_totals import LabelTotals, merge_all
from driftloop.core.performance.window_performance import WindowPerformance
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.pipeline.baselines.continuity import inherited_estimator
from driftloop.pipeline.baselines.label_delays import LabelDelays, estimate_delays
from driftloop.pipeline.baselines.reference_labels import ReferenceLabels, profile_table_labels, scan_log_labels
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.scanning.scanner import WindowScanner, performance_reader

# Each attempt reads the whole reference, so the waits between them start no shorter than these, and grow.
_MIN_WAIT, _MIN_WAIT_WINDOWS = timedelta(days=7), 7
_WAIT_GROWTH = 1.25
_MAX_WAIT_HORIZONS = 2  # after this, the fit goes ahead even if the delays have not settled
_MAX_OUTLINED_WINDOWS = 14 * 24  # two weeks of hourly windows, so that every hour of the week is seen twice


def fit_labels(
    context: RunContext, baseline: Baseline, tried: datetime | None, complete_until: datetime
) -> tuple[LabelBaseline | None, datetime | None]:
    """The fit if one is now possible, and the last time at which one was tried. `tried` is that time so far."""
    if tried is None and baseline.period is None and (fitted := _fit_to_table(context, baseline)):
        return fitted, baseline.first_start
    for moment in _attempt_times(context.monitor.calendar, baseline, complete_until):
        if tried is None or moment > tried:
            tried = moment
            if fitted := _fit_to_log(context, baseline, moment):
                return fitted, tried
    return None, tried


def _labelled_period(baseline: Baseline) -> Window | None:
    """The reference period, if it was this model that served it."""
    return None if baseline.live else baseline.period


def _attempt_times(calendar: Calendar, baseline: Baseline, until: datetime) -> Iterator[datetime]:
    period = _labelled_period(baseline)
    wait = (period.end - period.start) / 2 if period else _MIN_WAIT_WINDOWS * calendar.size
    wait = max(wait, _MIN_WAIT, calendar.size)
    moment = calendar.ceil(period.end if period else baseline.first_start + wait)
    while moment <= until:
        yield moment
        moment = calendar.ceil(moment + wait)
        wait *= _WAIT_GROWTH


def _draft(
    baseline: Baseline,
    labels: Reference,
    sample: Chunk,
    since: datetime,
    delays: LabelDelays,
    estimator: PerformanceEstimator | None = None,
) -> LabelBaseline:
    """All of a label baseline but what is learnt from the reference's windows."""
    return draft_label_baseline(
        baseline.target,
        inputs=baseline.reference,
        influence=baseline.influence,
        labels=labels,
        sample=sample,
        since=since,
        hold=delays.hold,
        delay=delays.delay,
        estimator=estimator,
    )


def _fit_to_table(context: RunContext, baseline: Baseline) -> LabelBaseline | None:
    """Only a reference table that holds the labels and all the model's outputs will do."""
    table, target = context.sources.reference_table, baseline.target
    if not all(table.find(name) for name in target.columns if name != target.version):
        return None
    table_labels = profile_table_labels(table, baseline, context.monitor.bins)
    if table_labels is None:
        return None
    reference, sample = table_labels
    return _draft(
        baseline, reference, sample, baseline.first_start, LabelDelays(timedelta(0), timedelta(0), settled=True)
    )


def _fit_to_log(context: RunContext, baseline: Baseline, as_of: datetime) -> LabelBaseline | None:
    """With the labels that had come by then. None if it is too soon."""
    monitor = context.monitor
    span, labels = _find_labels(context, baseline, as_of)
    if labels is None:
        return None
    delays = estimate_delays(labels.task(baseline.target), labels.sample, monitor.calendar, span.start, as_of)
    may_wait = as_of < span.start + _MAX_WAIT_HORIZONS * monitor.horizon
    if may_wait and not (delays.settled and labels.varies):
        return None
    sample = labels.sample
    if delays.hold:
        sample = sample.where(Arrivals.of(sample).time < micros(as_of - delays.hold))
    # Where the reference is a training table with labels, windows' labels are compared with those.
    table_labels = None
    if baseline.period is None:
        table_labels = profile_table_labels(context.sources.reference_table, baseline, monitor.bins)
    table_reference = table_labels[0] if table_labels else None
    schema = table_reference.schema if table_reference else labels.schema(baseline, monitor.bins)
    estimator = inherited_estimator(context.store, baseline)
    draft = _draft(baseline, Reference(schema, Profile.empty(schema)), sample, as_of, delays, estimator)
    return _learn_from_windows(context, baseline, draft, span, table_reference)


def _find_labels(context: RunContext, baseline: Baseline, as_of: datetime) -> tuple[Window, ReferenceLabels | None]:
    """The span that serves as the labels' reference, and its labels."""
    log = context.sources.log
    span = _labelled_period(baseline) or Window(baseline.first_start, as_of)
    labels = scan_log_labels(log, baseline, span, as_of)
    if labels is None and span.end < as_of:  # labelling began after the reference
        span = Window(span.start, as_of)
        labels = scan_log_labels(log, baseline, span, as_of)
    return span, labels


def _learn_from_windows(
    context: RunContext, baseline: Baseline, draft: LabelBaseline, span: Window, table_reference: Reference | None
) -> LabelBaseline | None:
    """Complete the draft with the labels' profile, their history and the metrics to expect."""
    calendar, as_of, hold = context.monitor.calendar, draft.since, draft.hold
    reader = performance_reader(context.monitor, baseline, draft, span.start, as_of)
    assert reader is not None
    reader.estimates = False  # limits do not need them
    mature = [window for window in calendar.cover(*span) if window.end + hold <= as_of]
    scans = WindowScanner(context.sources.log, reader=reader).scan(mature, baseline.typical_rows)
    total, by_window = WindowPerformance(), []
    for scan in context.progress(scans, "Reading the reference's labels", len(mature)):
        total = total.merge(scan.performance.with_stored_arrivals())
        by_window.append(scan.performance.realised_only())
    if total.labels is None:
        return None
    # After the last window's labels are due, only stragglers come, and they are not typical.
    arrival_windows = calendar.cover(span.start + hold, min(as_of, span.end + hold) if hold else as_of)
    measured = [(window, draft.metric_values(total.arrivals.get(window.start))) for window in arrival_windows]
    window_totals = _totals_by_window(total)
    fitted = structs.replace(
        draft,
        reference=table_reference or Reference(draft.reference.schema, total.labels),
        history=MetricHistory.of(len(draft.series), measured),
        totals=merge_all(window_totals).for_storage() if window_totals else None,
        window_totals=[totals.outline() for totals in window_totals[-_MAX_OUTLINED_WINDOWS:]],
    )
    rows = PerformanceRows(baseline.target, baseline.reference, fitted)
    return fitted.with_expected_metrics(rows.fit_expected(total, by_window))


def _totals_by_window(performance: WindowPerformance) -> list[LabelTotals]:
    """The totals of each window's rows, oldest first, whenever their labels arrived."""
    by_window = defaultdict(list)
    for arrived in performance.arrivals.values():
        for totals in arrived.by_window:
            by_window[totals.logged].append(totals)
    return [merge_all(by_window[window]) for window in sorted(by_window)]
