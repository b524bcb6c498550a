"""Evaluates stored windows in order, from the state after the window before the first, and stores the results."""

from dataclasses import replace
from datetime import datetime
from itertools import groupby

from driftloop.core.alarms.charted_series import ChartedSeries
from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.alarms.recent import RecentCharts
from driftloop.core.alarms.recent_normal import RecentNormal
from driftloop.core.baseline import Baseline
from driftloop.core.data.series import Series
from driftloop.core.data.windows import EPOCH, Window
from driftloop.core.evaluator import BaselineChange, WindowEvaluator
from driftloop.core.evaluator_state import EvaluatorState
from driftloop.core.incidents.identity import IncidentNames
from driftloop.core.incidents.model import Incident
from driftloop.core.measurement import WindowMeasurement
from driftloop.pipeline.baselines.continuity import ContinuedMeasurements
from driftloop.pipeline.baselines.evaluators import check_alarm_settings, evaluator_for, policy_for
from driftloop.pipeline.context import RunContext
from driftloop.store import codec
from driftloop.store.incident_writer import IncidentWriter
from driftloop.store.records import OriginKind, ProfileRecord
from driftloop.store.store import Store


def replay(context: RunContext, windows: list[ProfileRecord]) -> None:
    """Evaluate consecutive windows, each against the baseline that it was measured on."""
    store, first_start = context.store, windows[0].window_start
    current = store.baselines.all()[-1]
    if current.fingerprint == context.monitor.fingerprint:  # one from before an edit may lack what the settings name
        check_alarm_settings(context.monitor, *store.baselines.load(current.number))
    previous = store.results.before(first_start, limit=1)
    known = store.results.evaluator_state(previous[0].window_start).incidents if previous else []
    names = IncidentWriter(store.database, context.monitor.name).begin_replay(first_start, known)
    for number, group in groupby(windows, lambda record: record.baseline):
        _replay_on_baseline(context, number, list(group), names)


def _replay_on_baseline(context: RunContext, number: int, windows: list[ProfileRecord], names: IncidentNames) -> None:
    store, first_start = context.store, windows[0].window_start
    baseline, labels = store.baselines.load(number)
    policy = policy_for(context.monitor, baseline, store.retrains.history(), _feedback_start(store, number, baseline))
    if policy.history:
        policy = replace(policy, seen=store.results.retrains_seen(first_start))
    evaluator = evaluator_for(context.monitor, baseline, labels, policy, store.incidents.answers(), names)
    measurements = ContinuedMeasurements(context, number)
    _bring_up_to(first_start, evaluator, store, number, measurements)

    profiled_until, saved = store.measurements.profiled_until(), _SavedIncidents()
    for measurement in context.progress(measurements.read(windows), "Evaluating", len(windows)):
        result = evaluator.evaluate(measurement)
        is_newest = measurement.window.end == profiled_until
        changed = saved.changed(evaluator.state.incidents, measurement.window, is_newest=is_newest)
        store.results.save(measurement, number, result, evaluator.state, changed, is_newest=is_newest)


class _SavedIncidents:
    """Chooses the incidents to store with each window.

    One that was raised before and is open in a past window waits for its end or for the newest window, so that a replay
    never takes its row back in time.
    """

    def __init__(self) -> None:
        self._encoded: dict[str, bytes] = {}

    def changed(self, incidents: list[Incident], window: Window, *, is_newest: bool) -> list[Incident]:
        due = [
            incident
            for incident in incidents
            if is_newest or not incident.is_open or (incident.opened == window.start and not incident.earlier_name)
        ]
        earlier, self._encoded = self._encoded, {incident.name: codec.encode(incident) for incident in due}
        return [incident for incident in due if earlier.get(incident.name) != self._encoded[incident.name]]


def _feedback_start(store: Store, number: int, baseline: Baseline) -> datetime:
    """When a person last set a baseline, up to this one. Retrains before that say nothing of a feedback loop."""
    for record in reversed(store.baselines.all()[:number]):
        is_edit = record.origin.kind == OriginKind.MONITOR_CHANGED
        only_applies_edit = is_edit and store.baselines.load(record.number).baseline.continued_start is not None
        if not (record.origin.is_model_change or only_applies_edit):
            return record.starts_at
    return baseline.first_start


def _bring_up_to(
    start: datetime, evaluator: WindowEvaluator, store: Store, number: int, measurements: ContinuedMeasurements
) -> None:
    """Bring a new evaluator to where it stood after the window before `start`, if there is one."""
    earlier = store.results.before(start, max(MEMORY_WINDOWS, evaluator.detector.checks.health.windows_remembered))
    if not earlier:
        return
    last = earlier[-1]
    recent = list(measurements.read([record for record in earlier if measurements.includes(record)]))
    state = store.results.evaluator_state(last.window_start)
    forms = store.measurements.forms(state.feeds.replayed_starts)
    if last.baseline == number:
        evaluator.resume(state, _in_control(evaluator, store, number, until=start), recent, forms)
    else:
        _lay_out_recent_normals(state, evaluator, store, last.baseline)
        evaluator.take_over(state, last.window, recent, forms, _change(store, last.baseline, number))


def _in_control(evaluator: WindowEvaluator, store: Store, number: int, until: datetime) -> list[WindowMeasurement]:
    """The baseline's windows from which its limits have learnt."""
    labels = evaluator.detector.label_baseline
    inputs_wanted, labels_wanted = evaluator.detector.charts.windows_wanted
    starts = set(store.results.in_control_starts(number, Window(EPOCH, until), inputs_wanted))
    if labels:
        starts.update(
            store.results.in_control_starts(number, Window(labels.since, until), labels_wanted, with_labels=True)
        )
    return list(store.measurements.window_measurements(sorted(starts), number))


def _lay_out_recent_normals(state: EvaluatorState, evaluator: WindowEvaluator, store: Store, old_number: int) -> None:
    old_baseline, old_labels = store.baselines.load(old_number)
    charts = evaluator.detector.charts
    state.recent_inputs = _relaid(state.recent_inputs, old_baseline.series, charts.recent_inputs)
    state.recent_labels = _relaid(state.recent_labels, old_labels.series if old_labels else [], charts.recent_labels)


def _relaid(normal: RecentNormal | None, old_series: list[Series], charts: RecentCharts | None) -> RecentNormal | None:
    """What was normal for an earlier baseline's series, for those that these charts have too."""
    if normal is None or charts is None:
        return None
    return normal.for_series(list(ChartedSeries(old_series).index), list(charts.charted.index))


def _change(store: Store, old_number: int, new_number: int) -> BaselineChange:
    old, new = store.baselines.load(old_number).baseline, store.baselines.load(new_number).baseline
    unwatched = frozenset(_watched(old) - _watched(new))
    # Two baselines may have been fitted with no window between them.
    origins = [record.origin for record in store.baselines.all()[min(old_number, new_number - 1) : new_number]]
    if any(origin.is_model_change for origin in origins):
        return BaselineChange("model", unwatched)
    if any(origin.kind == OriginKind.ACCEPTED for origin in origins):
        return BaselineChange("accepted", unwatched)
    if new.continued_start is not None:
        has_same_rows = (new.period, new.first_start) == (old.period, old.first_start)
        return BaselineChange("settings" if has_same_rows else "expired", unwatched)
    is_same_reference = new.period == old.period and not new.configured_reference  # as an earlier release fitted it
    return BaselineChange("settings" if is_same_reference else "reference", unwatched)


def _watched(baseline: Baseline) -> set[str]:
    """The names of a baseline's columns and segments."""
    names = {name for series in baseline.series for name in (series.column, series.segment)}
    return {"", *names, baseline.target.label or ""}
