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
    """What a log with no change raised. Every incident in it is false, whether it pages or is a notice."""

    incidents: int
    pages: int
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
    def pages_a_year(self):
        return self.pages / self.days * 365

    @property
    def alert_share(self):
        return self.alert_windows / self.windows


class Detection(NamedTuple):
    """What followed a change."""

    delay: float  # in days, to the first new incident, whether true or false; infinite if there was none
    incidents: int
    is_correct: bool  # in the first incident's kind, column and segment, and in the action
    pages: bool
    retrain_delay: float  # in days, from the first changed labels to the first `retrain`; infinite if there was none


def quiet_log(background, seed):
    days = QUIET_DAYS // 2 if background == "hourly" else QUIET_DAYS
    return logs.generate(background, "none", seed, quiet_days=days, changed_days=0)


def measure(log, settings=None, **options):
    """The monitor of a simulated log, with these settings, and the MeasuredLog. `options` are `replay.measure`'s."""
    with scratch_folder() as folder:
        monitor = load_monitor(logs.write(folder, log, **settings or {}))
        return monitor, replay.measure(monitor, log.until.to_pydatetime(), **options)


def simulate_quiet(background, seed, budgets=(DEFAULT_BUDGET,), **settings):
    """A QuietResult for each budget of false incidents a year."""
    log = quiet_log(background, seed)
    monitor, measured = measure(log, settings, with_probes=False)
    days = (log.until - log.reference_end).days
    results = {}
    for budget in budgets:
        alarms = monitor.alarms.model_copy(update={"false_per_year": budget})
        evaluated = replay.evaluate(monitor.model_copy(update={"alarms": alarms}), measured)
        incidents, windows = evaluated
        pages = sum(incident.severity == "page" for incident in incidents)
        results[budget] = QuietResult(len(incidents), pages, days, evaluated.alert_windows, len(windows))
    return results


def simulate_changes(background, seed, changes=tuple(logs.CHANGES)):
    """A Detection for each change. "none" is the control: it shows how often an incident follows by chance."""
    control = logs.generate(background, "none", seed)
    monitor, measured_control = measure(control)
    detections = {}
    for change in changes:
        measured = measured_control
        if change != "none":
            measured = _measure_change(logs.generate(background, change, seed), measured_control)
        detections[change] = _score(replay.evaluate(monitor, measured), control.onset, logs.CHANGES[change])
    return detections


def _measure_change(log, control):
    """The MeasuredLog of a changed log. Up to the onset its rows are the control's, so they are not measured again."""
    # Labels that arrive after the onset belong to rows from this far back.
    since = log.onset - (logs.LABEL_DELAY_DAYS + log.background.slow_negatives) * logs.DAY
    _, changed = measure(log, baselines_from=control, since=since.to_pydatetime())
    before = [measurement for measurement in control.measurements if measurement.window.start < log.onset]
    after = [measurement for measurement in changed.measurements if measurement.window.start >= log.onset]
    return control._replace(measurements=before + after)


def _score(evaluated, onset, truth):
    incidents = [incident for incident in evaluated.incidents if incident.opened >= onset]
    windows = [window for window in evaluated.windows if window.start >= onset]
    retrains = [window.start for window in windows if window.action == "retrain"]
    most_drastic_action = min((window.action for window in windows), key=MOST_DRASTIC_FIRST.index)
    return Detection(
        delay=_days_to_first([incident.opened for incident in incidents], onset),
        incidents=len(incidents),
        is_correct=_are_right(incidents, truth) and most_drastic_action in truth.actions,
        pages=_any_pages(incidents),
        retrain_delay=_days_to_first(retrains, onset + logs.LABEL_DELAY_DAYS * logs.DAY),
    )


def _days_to_first(window_starts, since):
    """1 if the first of these windows is the one that starts at `since`."""
    return (min(window_starts) - since).days + 1 if window_starts else math.inf


def _any_pages(incidents):
    return any(incident.severity == "page" for incident in incidents)


def _are_right(incidents, truth):
    if truth.kind is not None:
        return bool(incidents) and _matches(incidents[0], truth)
    return not _any_pages(incidents) if truth.allows_notices else not incidents


def _matches(incident, truth):
    if incident.kind != truth.kind:
        return False
    has_right_column = not truth.columns or any(name in truth.columns for name in incident.columns[:1])
    has_right_segment = not truth.segment or truth.segment in incident.segments[:1]
    return has_right_column and has_right_segment
