"""The evaluate step: replay the charts, incidents and decisions from the earliest window that is new or has changed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from driftloop.config import Monitor
from driftloop.core.alarms.charted_series import ChartedSeries
from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.alarms.recent import RecentCharts
from driftloop.core.alarms.recent_normal import RecentNormal
from driftloop.core.baseline import Baseline
from driftloop.core.data.series import Series
from driftloop.core.data.settings import Threshold
from driftloop.core.data.windows import DAY, EPOCH, HOUR, Window
from driftloop.core.detector import Detector
from driftloop.core.evaluator import BaselineChange, WindowEvaluator
from driftloop.core.incidents.model import Answer
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.retraining.feedback import Retrain
from driftloop.core.retraining.policy import Policy
from driftloop.core.retraining.rounds import round_calendar
from driftloop.errors import InputError, nearest
from driftloop.pipeline import suite_evidence
from driftloop.pipeline.context import RunContext
from driftloop.store import codec
from driftloop.store.records import BaselineRecord, OriginKind, ProfileRecord, Todo, WindowRecord
from driftloop.store.store import Store


def evaluate(context: RunContext) -> int:
    """Evaluate the windows that are waiting, and return how many have new or restated results."""
    store = context.store
    with context.lock():
        windows = _windows_to_replay(store)
        for baseline_number, group in groupby(windows, lambda record: record.baseline):
            _replay(context, baseline_number, [record.window_start for record in group])
        with_new_labels = store.measurements.waiting(Todo.RESTATE)
        for record in with_new_labels:
            store.results.restate(record.window_start)
        _save_stale_after(context)
        if windows and context.validates:
            suite_evidence.record_fault_windows(context, windows[0].window_start)
        return len(windows) + len(with_new_labels)


def _windows_to_replay(store: Store) -> list[ProfileRecord]:
    """The first window that is waiting and, since each depends on those before it, all that follow."""
    waiting = store.measurements.waiting(Todo.EVALUATE)
    if not waiting:
        return []
    store.measurements.reopen_from(waiting[0].window_start)
    waiting = store.measurements.waiting(Todo.EVALUATE)
    # Another run may have profiled more since this one validated. Those windows, and what follows, are left to it.
    if unvalidated := store.measurements.waiting(Todo.VALIDATE):
        return [record for record in waiting if record.window_start < unvalidated[0].window_start]
    return waiting


def _save_stale_after(context: RunContext) -> None:
    """The monitor counts as stale once its next window is overdue by a window, or by an hour to two days."""
    monitor, latest = context.monitor, context.store.results.latest()
    if latest is None:
        return
    next_due = monitor.calendar.at(latest.window_end).end + monitor.lateness
    grace = min(max(monitor.window, HOUR), 2 * DAY)
    context.store.monitors.save_stale_after(next_due + grace)


def _replay(context: RunContext, baseline_number: int, starts: list[datetime]) -> None:
    """Evaluate consecutive windows of one baseline, and store each one's results."""
    store = context.store
    baseline, labels = store.baselines.load(baseline_number)
    policy = policy_for(context.monitor, baseline, store.retrains.history(), _feedback_start(store, baseline_number))
    evaluator = evaluator_for(context.monitor, baseline, labels, policy, store.incidents.answers())

    earlier = store.results.before(starts[0], max(MEMORY_WINDOWS, evaluator.detector.checks.health.windows_remembered))
    if on_this_baseline := [record for record in earlier if record.baseline == baseline_number]:
        _resume(evaluator, store, on_this_baseline, until=starts[0])
    elif earlier:
        _take_over(evaluator, store, baseline_number, earlier[-1])

    saved_incidents: dict[str, bytes] = {}
    measurements = store.measurements.window_measurements(starts, baseline_number)
    for measurement in context.progress(measurements, "Evaluating", len(starts)):
        result = evaluator.evaluate(measurement)
        incidents = evaluator.state.incidents
        encoded = {incident.name: codec.encode(incident) for incident in incidents}
        changed = [incident for incident in incidents if saved_incidents.get(incident.name) != encoded[incident.name]]
        store.results.save(measurement, baseline_number, result, evaluator.state, changed)
        saved_incidents = encoded


def _feedback_start(store: Store, baseline_number: int) -> datetime:
    """When a person last set a baseline, up to this one. Retrains before that say nothing of a feedback loop."""
    set_by_people = [
        record
        for record in store.baselines.all()
        if record.number <= baseline_number and not record.origin.is_model_change
    ]
    return set_by_people[-1].starts_at


def _resume(evaluator: WindowEvaluator, store: Store, recent: list[WindowRecord], until: datetime) -> None:
    """Bring a new evaluator to where it stood after the `recent` windows, the last of which ends by `until`."""
    number = recent[0].baseline
    baseline, labels = store.baselines.load(number)
    inputs_wanted, labels_wanted = evaluator.detector.charts.windows_wanted
    since = min(baseline.start, recent[0].window_start)
    in_control = set(store.results.in_control_starts(number, Window(since, until), inputs_wanted))
    if labels:
        labelled_period = Window(labels.since, until)
        in_control.update(store.results.in_control_starts(number, labelled_period, labels_wanted, with_labels=True))

    recent_measurements = store.measurements.window_measurements([record.window_start for record in recent], number)
    state = store.results.evaluator_state(recent[-1].window_start)
    evaluator.resume(
        state,
        list(store.measurements.window_measurements(sorted(in_control), number)),
        list(recent_measurements),
        store.measurements.forms(state.feeds.replayed_starts),
    )


def _take_over(evaluator: WindowEvaluator, store: Store, baseline_number: int, last: WindowRecord) -> None:
    """Hand a new baseline's evaluator the state after the last window of an earlier baseline."""
    records = {record.number: record for record in store.baselines.all()}
    state = store.results.evaluator_state(last.window_start)
    old_baseline, old_labels = store.baselines.load(last.baseline)
    charts = evaluator.detector.charts
    state.recent_inputs = _relaid(state.recent_inputs, old_baseline.series, charts.recent_inputs)
    state.recent_labels = _relaid(state.recent_labels, old_labels.series if old_labels else [], charts.recent_labels)
    forms = store.measurements.forms(state.feeds.replayed_starts)
    evaluator.take_over(state, last.window_start, forms, _change(records[last.baseline], records[baseline_number]))


def _relaid(normal: RecentNormal | None, old_series: list[Series], charts: RecentCharts | None) -> RecentNormal | None:
    """What was normal for an earlier baseline's series, for those that these charts have too."""
    if normal is None or charts is None:
        return None
    return normal.for_series(list(ChartedSeries(old_series).index), list(charts.charted.index))


def _change(old: BaselineRecord, new: BaselineRecord) -> BaselineChange:
    if new.origin.is_model_change:
        return "model"
    if new.origin.kind == OriginKind.ACCEPTED:
        return "accepted"
    return "settings" if new.reference_start == old.reference_start else "reference"


def policy_for(
    monitor: Monitor, baseline: Baseline, history: tuple[Retrain, ...] = (), feedback_start: datetime = EPOCH
) -> Policy:
    """The monitor's retraining policy. Without a `retrain` section, its decisions are only advice."""
    round_size = round_calendar(monitor.calendar, baseline.typical_rows).size
    advisory = Policy(monitor.calendar, round_size, baseline.start, feedback_start)
    settings = monitor.retrain
    if settings is None:
        return advisory
    return replace(
        advisory,
        can_retrain=True,
        history=history,
        cooldown=settings.cooldown,
        min_labels=settings.min_labels,
        every=settings.every,
        max_per_month=settings.max_per_month,
        when=monitor.retrain_rules,
    )


def evaluator_for(
    monitor: Monitor, baseline: Baseline, labels: LabelBaseline | None, policy: Policy, answers: Sequence[Answer] = ()
) -> WindowEvaluator:
    """A new evaluator with the monitor's settings. A threshold or mute on nothing is an `InputError`."""
    # Until the label baseline is fitted, it is not known which series of performance there will be.
    if labels is not None or monitor.labels is None:
        all_series = [*baseline.series, *(labels.series if labels else ())]
        for threshold in monitor.alarm_settings.thresholds:
            _check_threshold(monitor, threshold, all_series)
    _check_muted_columns(monitor, baseline)
    detector = Detector(
        baseline,
        labels,
        monitor.alarm_settings,
        monitor.calendar,
        horizon=monitor.horizon,
        influence=_configured_influence(monitor, baseline),
        sensitive=monitor.sensitive,
    )
    return WindowEvaluator(detector, policy, answers)


def _configured_influence(monitor: Monitor, baseline: Baseline) -> dict[str, float] | None:
    """Each column's `model.importance` as a share of the largest, or None if the monitor gives none."""
    importance = monitor.model.importance if monitor.model else None
    if not importance:
        return None
    largest = max(importance.values())
    if largest == 0:
        return None
    return {name: importance.get(name, 0) / largest for name in baseline.reference.schema.index}


def _check_muted_columns(monitor: Monitor, baseline: Baseline) -> None:
    """Raise an `InputError`, with the nearest name, if a mute names a column that is not watched."""
    columns = dict.fromkeys(series.column for series in baseline.series if series.column)
    if monitor.labels:
        columns[monitor.labels.column] = None
    for mute in monitor.alarm_settings.muted_columns:
        if not any(mute.names(column) for column in columns):
            hint = nearest(mute.column, columns)
            raise InputError(f"{monitor.file}: alarms.mute: there is no column {mute.column!r}. {hint}")


def _check_threshold(monitor: Monitor, threshold: Threshold, all_series: list[Series]) -> None:
    """Raise an `InputError`, with the nearest column or metric that there is, if the threshold covers no series."""
    if any(threshold.covers(*series.key) for series in all_series):
        return
    metrics = [series.metric.removeprefix("arrived_") for series in all_series]
    columns = [series.column for series, metric in zip(all_series, metrics, strict=True) if metric == threshold.metric]
    if columns:
        hint = nearest(threshold.column or "", dict.fromkeys(columns))
    else:
        hint = nearest(threshold.metric, dict.fromkeys(metrics))
    subject = threshold.column or "any column"
    if threshold.segment:
        subject += f" in {threshold.segment}"
    raise InputError(f"{monitor.file}: alarms.thresholds: there is no {threshold.metric} of {subject}. {hint}")
