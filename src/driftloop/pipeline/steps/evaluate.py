"""The evaluate step: replay the charts, incidents and decisions from the earliest window that is new or has changed."""

from dataclasses import replace
from datetime import datetime
from itertools import groupby

from driftloop.config import Monitor
from driftloop.core.alarms.charts.specs import HISTORY
from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import DAY, EPOCH, HOUR
from driftloop.core.evaluator import WindowEvaluator
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.retraining.feedback import Retrain
from driftloop.core.retraining.policy import Policy
from driftloop.core.retraining.probe import rounds
from driftloop.errors import InputError, nearest
from driftloop.pipeline.context import RunContext
from driftloop.store import codec


def evaluate(context: RunContext) -> int:
    """Returns how many windows have new or restated results."""
    measurements = context.store.measurements
    with context.lock():
        waiting = measurements.waiting("evaluate")
        if waiting:
            measurements.reopen_from(waiting[0].window_start)
            # Another run may have profiled more since this one validated; those, and what follows, are its to judge.
            blocked = [row.window_start for row in measurements.waiting("validate")[:1]]
            waiting = [row for row in measurements.waiting("evaluate") if not blocked or row.window_start < blocked[0]]
        for number, group in groupby(waiting, lambda row: row.baseline):
            _replay(context, number, [row.window_start for row in group])
        restated = measurements.waiting("restate")
        for row in restated:
            context.store.results.restate(row.window_start)
        if latest := context.store.results.latest():
            monitor = context.monitor
            due = monitor.calendar.at(latest.window_end).end + monitor.lateness
            context.store.monitors.note(stale_after=due + min(max(monitor.window, HOUR), 2 * DAY))
        return len(waiting) + len(restated)


def policy_for(
    monitor: Monitor, baseline: Baseline, history: tuple[Retrain, ...] = (), fresh_start: datetime = EPOCH
) -> Policy:
    policy, retrain = (
        Policy(rounds(monitor.calendar, baseline.typical_rows).size, baseline.start, fresh_start),
        monitor.retrain,
    )
    if retrain is None:
        return policy
    settings = retrain.model_dump(include={"cooldown", "min_labels", "every", "max_per_month"})
    return replace(policy, acts=True, history=history, when=monitor.retrain_rules, **settings)


def evaluator_for(
    monitor: Monitor, baseline: Baseline, labels: LabelBaseline | None, policy: Policy
) -> WindowEvaluator:
    _check_thresholds(monitor, baseline, labels)
    given = monitor.model and monitor.model.importance
    top = max(given.values(), default=0) if given else 0
    influence = {name: given.get(name, 0) / top for name in baseline.reference.schema.index} if given and top else None
    return WindowEvaluator(
        baseline, labels, monitor.alarm_settings, monitor.calendar, policy, monitor.horizon, influence
    )


def _check_thresholds(monitor: Monitor, baseline: Baseline, labels: LabelBaseline | None) -> None:
    if labels is None and monitor.labels:
        return
    series = [*baseline.series, *(labels.series if labels else ())]
    for threshold in monitor.alarm_settings.thresholds:
        if not any(threshold.covers(*one.key) for one in series):
            alike = [one for one in series if one.metric.removeprefix("arrived_") == threshold.metric]
            names = [one.column for one in alike] or [one.metric.removeprefix("arrived_") for one in series]
            hint = nearest(threshold.column or "" if alike else threshold.metric, dict.fromkeys(names))
            where = f"{threshold.column or 'any column'}{' in ' + threshold.segment if threshold.segment else ''}"
            raise InputError(f"{monitor.file}: alarms.thresholds: there is no {threshold.metric} of {where}. {hint}")


def _replay(context: RunContext, number: int, starts: list[datetime]) -> None:
    baseline, labels = context.store.baselines.load(number)
    results, measurements = context.store.results, context.store.measurements
    by_people = [
        e.starts_at
        for e in context.store.baselines.entries()
        if e.baseline <= number and not e.origin.startswith(("promoted", "rolled_back"))
    ]
    policy = policy_for(context.monitor, baseline, context.store.retrains.history(), by_people[-1])
    judge = evaluator_for(context.monitor, baseline, labels, policy)
    before = results.before(starts[0], HISTORY)
    if recent := [row for row in before if row.baseline == number]:
        inputs_wanted, labels_wanted = judge.windows_wanted
        quiet = set(results.quiet(number, (min(baseline.start, recent[0].window_start), starts[0]), inputs_wanted))
        if labels:
            quiet |= set(results.quiet(number, (labels.since, starts[0]), labels_wanted, with_labels=True))
        history = measurements.window_measurements([row.window_start for row in recent], number)
        judge.resume(
            results.tracker(recent[-1].window_start),
            list(measurements.window_measurements(sorted(quiet), number)),
            [(seen, row.volume) for seen, row in zip(history, recent, strict=True)],
        )
    elif before:
        context.store.incidents.close_open(before[-1].window_start)
    written: dict[str, bytes] = {}
    for seen in context.progress(measurements.window_measurements(starts, number), "Evaluating", len(starts)):
        result = judge.step(seen)
        now = {incident.name: codec.encode(incident) for incident in judge.tracker.incidents}
        changed = [incident for incident in judge.tracker.incidents if written.get(incident.name) != now[incident.name]]
        results.save(seen, number, result, judge.tracker, changed)
        written = now
