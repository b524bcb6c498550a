"""Decides which baseline each window is evaluated against, and fits and stores a new one when it is needed.

A monitor gets a new baseline for each `OriginKind`: at its first run, when its file changes what is measured, after a
person accepts a fault that redefines a column, and when serving switches model after a promotion or a rollback.
"""

import logging
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.alarms.monitor_charts import input_charts
from driftloop.core.alarms.transfer import transfer_limits
from driftloop.core.baseline import Baseline
from driftloop.core.data.system_columns import BUSINESS
from driftloop.core.data.windows import Window
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.retraining import plan
from driftloop.core.retraining.rounds import round_calendar
from driftloop.errors import InputError
from driftloop.pipeline.baselines import accepted_faults
from driftloop.pipeline.baselines.cutover import Cutover, origin_of, retrain_without_baseline
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.baselines.fit_labels import fit_labels
from driftloop.pipeline.context import RunContext
from driftloop.store.records import BaselineRecord, Origin, OriginKind

logger = logging.getLogger(__name__)

# How many windows are measured on both the old and the new baseline, to carry the limits from one to the other.
_OVERLAP_WINDOWS = 7


class ActiveBaselines(NamedTuple):
    """The baselines that were fitted since the monitor last changed."""

    records: list[BaselineRecord]  # oldest first
    labels_just_fitted: bool  # the current one has only now got its label baseline

    @property
    def current(self) -> BaselineRecord:
        return self.records[-1]


def ensure_baseline(context: RunContext, complete_until: datetime) -> ActiveBaselines:
    """Fit a baseline if the monitor is new or has changed, and its label baseline if enough labels have arrived."""
    monitor = context.monitor
    records = context.store.baselines.all()
    if not records or records[-1].fingerprint != monitor.fingerprint:
        _fit_on_reference(context, complete_until, is_first=not records)
        records = context.store.baselines.all()

    labels_just_fitted = False
    if monitor.labels and not records[-1].has_labels:
        labels_just_fitted = _try_to_fit_labels(context, records[-1], complete_until)
        records = context.store.baselines.all()

    outdated = [record.number for record in records if record.fingerprint != monitor.fingerprint]
    newest_outdated = max(outdated, default=0)
    return ActiveBaselines([record for record in records if record.number > newest_outdated], labels_just_fitted)


def _fit_on_reference(context: RunContext, complete_until: datetime, *, is_first: bool) -> None:
    monitor = context.monitor
    profiled_until = context.store.measurements.profiled_until()
    baseline = fit_baseline(context, monitor.period, profiled_until, complete_until)
    save_baseline(context, baseline, Origin(OriginKind.REFERENCE if is_first else OriginKind.MONITOR_CHANGED))
    if not is_first:
        first_window = monitor.calendar.name(baseline.start)
        logger.warning("%s changed, so a new baseline judges windows from %s", monitor.name, first_window)


def _try_to_fit_labels(context: RunContext, record: BaselineRecord, complete_until: datetime) -> bool:
    """Fit a baseline's label baseline, and return whether there were enough labels to."""
    baseline = context.store.baselines.load(record.number).baseline
    labels, tried = fit_labels(context, baseline, record.labels_tried, complete_until)
    if tried is None or tried == record.labels_tried:
        return False
    context.store.baselines.add_labels(record.number, labels, tried)
    return labels is not None


def adopt_first_model(context: RunContext, training_period: Window, first_window: Window) -> None:
    """Fit the first baseline for a model that was trained on the reference, as a backtest's is.

    Its outputs there are not out of sample, so they are learnt from the first windows that it serves.
    """
    baseline = fit_baseline(context, training_period, first_window.start, first_window.end, live=True)
    save_baseline(context, baseline, Origin(OriginKind.REFERENCE))


def adopt_accepted_fault(context: RunContext) -> None:
    """Fit a baseline on the windows since an accepted fault began, if one is due."""
    due = accepted_faults.due_reference(context.store)
    if due is None or retrain_without_baseline(context, context.store.baselines.all()[-1]):
        return
    try:
        baseline = fit_baseline(context, due.period, due.period.end, due.period.end)
        _check_alarms_still_apply(context, baseline)
    except InputError as error:  # such as a dropped column that the monitor still lists; the old baseline carries on
        logger.warning("%s was accepted, but no new baseline can be fitted yet: %s", due.incident_id, error)
        return
    save_baseline(context, baseline, Origin(OriginKind.ACCEPTED, due.incident_id))


def _check_alarms_still_apply(context: RunContext, new: Baseline) -> None:
    """A mute or a threshold on a column that the new baseline lacks would stop the evaluate step."""
    settings = context.monitor.alarm_settings
    named = [mute.column for mute in settings.muted_columns] + [each.column or "" for each in settings.thresholds]
    old_columns = context.store.baselines.current().reference.schema.index
    dropped = {name.casefold() for name in old_columns if name not in new.reference.schema.index}
    for name in named:
        if name.casefold() in dropped:
            raise InputError(f"the monitor has a mute or a threshold on {name!r}, which the logs lack; remove it")


def save_baseline(context: RunContext, baseline: Baseline, origin: Origin) -> None:
    """Store a baseline as the monitor's current one."""
    context.store.baselines.add(baseline, context.monitor.fingerprint, origin, _checksum_columns(context, baseline))


def _checksum_columns(context: RunContext, baseline: Baseline) -> list[str]:
    """The columns whose sums show that rows were rewritten: from each table of the logs, a feature and an output."""
    log = context.sources.log
    numeric_first = sorted(baseline.reference.schema.columns, key=lambda column: not isinstance(column, NumericColumn))
    by_table_and_role: dict[object, str] = {}
    for column in numeric_first:
        location = log.locate(column.name)
        if location is not None and column.name not in log.sensitive:
            by_table_and_role.setdefault((location.table, column.role == "feature"), column.name)
    names = list(by_table_and_role.values())
    return [*names, BUSINESS] if context.monitor.business else names


def adopt_new_model(context: RunContext, previous: BaselineRecord, cutover: Cutover) -> None:
    """Give the model that serves from the cutover a baseline of its own.

    Its features are compared with its training period, at limits carried over from the previous baseline.
    Its outputs and performance are learnt from the windows that it serves, since those are surely out of sample.
    """
    calendar = context.monitor.calendar
    old = context.store.baselines.load(previous.number).baseline
    trained_from = cutover.start - plan.MAX_TRAINING_ROUNDS * round_calendar(calendar, old.typical_rows).size
    if cutover.retrain.plan:
        trained_from = max(trained_from, cutover.retrain.training_plan().start)
    period = Window(calendar.at(trained_from).start, cutover.start)

    new = fit_baseline(context, period, cutover.start, calendar.at(cutover.start).end, live=True)
    if context.monitor.alarms.limits != "textbook":
        new = _with_limits_of(context, previous, new, period)
    save_baseline(context, new, origin_of(cutover.retrain))


def _with_limits_of(context: RunContext, previous: BaselineRecord, new: Baseline, period: Window) -> Baseline:
    """The new baseline, with a history that gives it the previous one's limits. `period` is its reference."""
    measurements = context.store.measurements
    measured_on_previous = {
        record.window_start
        for record in measurements.profiled_since(period.start)
        if record.baseline == previous.number and record.row_count
    }
    overlap = [position for position, window in enumerate(new.history.windows) if window.start in measured_on_previous]
    if not overlap:
        return new

    on_new = new.history.select(overlap[-_OVERLAP_WINDOWS:], range(len(new.series)))
    overlap_starts = [window.start for window in on_new.windows]
    on_previous = [
        ChartPoint(measurement.window, measurement.metric_values)
        for measurement in measurements.window_measurements(overlap_starts, previous.number)
    ]
    # The empty name stands for the series that belong to no single column.
    history = transfer_limits(
        _charts_at(context, previous, period.end), on_previous, new.series, on_new, {"", *new.features}
    )
    # Multivariate detectors are fitted anew, so the old ones' values say nothing about them.
    refitted = [not series.column and series.family == "detector" for series in new.series]
    history.values[:, refitted] = float("nan")
    return structs.replace(new, history=history)


def _charts_at(context: RunContext, record: BaselineRecord, moment: datetime) -> ControlChartSet:
    """A baseline's control charts of the inputs, with the limits that they had learnt by this moment."""
    store, monitor = context.store, context.monitor
    baseline = store.baselines.load(record.number).baseline
    charts = input_charts(baseline, monitor.alarm_settings, monitor.calendar)
    starts = store.results.in_control_starts(record.number, Window(baseline.start, moment), charts.windows_wanted)
    in_control = store.measurements.window_measurements(starts, record.number)
    charts.learn([(measurement.window, measurement.metric_values) for measurement in in_control])
    return charts
