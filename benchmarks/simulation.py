"""Monitors one simulated log, and scores the result against the known truth."""

import math
from typing import NamedTuple

from benchmarks import logs, replay
from benchmarks.harness import scratch_folder
from driftloop.config import load_monitor

QUIET_DAYS = 112
DEFAULT_BUDGET = 4  # false incidents a year
MOST_DRASTIC_FIRST = ("fix_data", "escalate", "retrain", "investigate", "wait", "none")


class QuietResult(NamedTuple):
    """What a log with no change raised. Every incident in it is false."""

    incidents: int
    days: int
    alert_windows: int
    windows: int

    @classmethod
    def total(cls, results):
        return cls(*map(sum, zip(*results, strict=True)))

    @property
    def incidents_a_year(self):
        return self.incidents / self.days * 365

    @property
    def alert_share(self):
        return self.alert_windows / self.windows


class Detection(NamedTuple):
    """What followed a change."""

    delay: float  # in days, to the first new incident, whether true or false; infinite if there was none
    incidents: int
    is_correct: bool  # in the first incident's kind, column and segment, and in the action


def quiet_log(background, seed):
    days = QUIET_DAYS // 2 if background == "hourly" else QUIET_DAYS
    return logs.generate(background, "none", seed, quiet_days=days, changed_days=0)


def measure(log, baselines_from=None, **settings):
    """The monitor of a simulated log, and the MeasuredLog."""
    with scratch_folder() as folder:
        monitor = load_monitor(logs.write(folder, log, **settings))
        return monitor, replay.measure(monitor, log.until.to_pydatetime(), baselines_from)


def simulate_quiet(background, seed, budgets=(DEFAULT_BUDGET,), **settings):
    """A QuietResult for each budget of false incidents a year."""
    log = quiet_log(background, seed)
    monitor, measured = measure(log, **settings)
    days = (log.until - log.reference_end).days
    results = {}
    for budget in budgets:
        alarms = monitor.alarms.model_copy(update={"false_per_year": budget})
        evaluated = replay.evaluate(monitor.model_copy(update={"alarms": alarms}), measured)
        results[budget] = QuietResult(len(evaluated.incidents), days, evaluated.alert_windows, len(evaluated.windows))
    return results


def simulate_changes(background, seed):
    """A Detection for each change. "none" is the control: it shows how often an incident follows by chance."""
    detections, measured = {}, None
    for change, truth in logs.CHANGES.items():
        log = logs.generate(background, change, seed)
        if measured:  # the reference is the same, so it need not be written or fitted again
            log = log._replace(frame=log.frame[log.frame["at"] >= log.reference_end])
        monitor, measured = measure(log, baselines_from=measured)
        detections[change] = _score(replay.evaluate(monitor, measured), log.onset, truth)
    return detections


def _score(evaluated, onset, truth):
    incidents = [incident for incident in evaluated.incidents if incident.opened >= onset]
    if not incidents:
        return Detection(delay=math.inf, incidents=0, is_correct=truth.kind is None)
    first = incidents[0]
    actions = [window.action for window in evaluated.windows if window.start >= onset]
    is_correct = _matches(first, truth) and min(actions, key=MOST_DRASTIC_FIRST.index) in truth.actions
    return Detection(delay=(first.opened - onset).days + 1, incidents=len(incidents), is_correct=is_correct)


def _matches(incident, truth):
    if incident.kind != truth.kind:
        return False
    has_right_column = not truth.columns or incident.columns[0] in truth.columns
    has_right_segment = not truth.segment or truth.segment in incident.segments[:1]
    return has_right_column and has_right_segment
