"""The evaluate step: replay the charts, incidents and decisions from the earliest window that is new or has changed."""

from dataclasses import replace
from datetime import datetime
from itertools import groupby

from driftloop.config import Monitor
from driftloop.core import codec
from driftloop.core.alarms.detectors import HISTORY
from driftloop.core.baseline import Baseline, LabelBaseline
from driftloop.core.judge import Judge
from driftloop.core.retraining.history import Retrain
from driftloop.core.retraining.policy import Policy
from driftloop.core.retraining.prospect import rounds
from driftloop.core.windows import DAY, EPOCH, HOUR
from driftloop.errors import InputError, nearest
from driftloop.pipeline.session import Session


def evaluate(session: Session) -> int:
    """Returns how many windows have new or restated results."""
    measurements = session.measurements
    with session.alone():
        waiting = measurements.waiting("evaluate")
        if waiting:
            measurements.reopen_from(waiting[0].window_start)
            # Another run may have profiled more since this one validated; those, and what follows, are its to judge.
            blocked = [row.window_start for row in measurements.waiting("validate")[:1]]
            waiting = [row for row in measurements.waiting("evaluate") if not blocked or row.window_start < blocked[0]]
        for number, group in groupby(waiting, lambda row: row.baseline):
            _replay(session, number, [row.window_start for row in group])
        restated = measurements.waiting("restate")
        for row in restated:
            session.results.restate(row.window_start)
        if latest := session.results.latest():
            monitor = session.monitor
            due = monitor.calendar.at(latest.window_end).end + monitor.lateness
            session.monitors.note(stale_after=due + min(max(monitor.window, HOUR), 2 * DAY))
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


def judge_for(monitor: Monitor, baseline: Baseline, labels: LabelBaseline | None, policy: Policy) -> Judge:
    _check_thresholds(monitor, baseline, labels)
    given = monitor.model and monitor.model.importance
    top = max(given.values(), default=0) if given else 0
    influence = {name: given.get(name, 0) / top for name in baseline.reference.grid.index} if given and top else None
    return Judge(baseline, labels, monitor.alarm_settings, monitor.calendar, policy, monitor.horizon, influence)


def _check_thresholds(monitor: Monitor, baseline: Baseline, labels: LabelBaseline | None) -> None:
    if labels is None and monitor.labels:
        return
    series = [*baseline.series, *(labels.series if labels else ())]
    for override in monitor.alarm_settings.overrides:
        if not any(override.covers(*one.key) for one in series):
            alike = [one for one in series if one.metric.removeprefix("arrived_") == override.metric]
            names = [one.column for one in alike] or [one.metric.removeprefix("arrived_") for one in series]
            hint = nearest(override.column or "" if alike else override.metric, dict.fromkeys(names))
            where = f"{override.column or 'any column'}{' in ' + override.segment if override.segment else ''}"
            raise InputError(f"{monitor.file}: alarms.thresholds: there is no {override.metric} of {where}. {hint}")


def _replay(session: Session, number: int, starts: list[datetime]) -> None:
    baseline, labels = session.baselines.load(number)
    results, measurements = session.results, session.measurements
    by_people = [
        e.starts_at
        for e in session.baselines.entries()
        if e.baseline <= number and not e.origin.startswith(("promoted", "rolled_back"))
    ]
    policy = policy_for(session.monitor, baseline, session.retrains.history(), by_people[-1])
    judge = judge_for(session.monitor, baseline, labels, policy)
    before = results.before(starts[0], HISTORY)
    if recent := [row for row in before if row.baseline == number]:
        inputs_wanted, labels_wanted = judge.windows_wanted
        quiet = set(results.quiet(number, (min(baseline.start, recent[0].window_start), starts[0]), inputs_wanted))
        if labels:
            quiet |= set(results.quiet(number, (labels.since, starts[0]), labels_wanted, with_labels=True))
        history = measurements.observations([row.window_start for row in recent], number)
        judge.resume(
            results.tracker(recent[-1].window_start),
            list(measurements.observations(sorted(quiet), number)),
            [(seen, row.volume) for seen, row in zip(history, recent, strict=True)],
        )
    elif before:
        session.responses.close_open(before[-1].window_start)
    written: dict[str, bytes] = {}
    for seen in session.progress(measurements.observations(starts, number), "Evaluating", len(starts)):
        judgement = judge.step(seen)
        now = {incident.name: codec.encode(incident) for incident in judge.tracker.incidents}
        changed = [incident for incident in judge.tracker.incidents if written.get(incident.name) != now[incident.name]]
        results.save(seen, number, judgement, judge.tracker, changed)
        written = now
