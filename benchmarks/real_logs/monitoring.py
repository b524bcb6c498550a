"""Monitors a real log at default settings, with daily windows."""

from functools import cache

from benchmarks import replay
from benchmarks.harness import scratch_folder
from benchmarks.real_logs.faults import KIND_GROUPS, break_log
from benchmarks.real_logs.serving import served_log
from driftloop.config import load_monitor
from tests.support import write


def write_monitor(folder, dataset, rows):
    """Write the rows and a monitor of them, and return the monitor's path. It has a model if the rows have outputs."""
    settings = {
        "name": "real",
        "reference": {"start": f"{dataset.reference_start:%F}", "end": f"{dataset.reference_end:%F}"},
        "segments": [dataset.segment] if dataset.segment else None,
    }
    if outputs := {name: name for name in ("score", "prediction") if name in rows}:
        settings |= {"model": {"task": dataset.task, **outputs}, "labels": {"column": "y", "arrived_at": "known_at"}}
    return write(folder, rows, **settings)


def _measure(dataset, rows, until, features_only, **options):
    if features_only:
        rows = rows[["ts", *dataset.features]]
    with scratch_folder() as folder:
        monitor = load_monitor(write_monitor(folder, dataset, rows))
        return monitor, replay.measure(monitor, monitor.calendar.utc(until.to_pydatetime()), **options)


@cache
def _baselines(name, features_only):
    """A MeasuredLog with no windows. Faults come after the reference, so one fit serves every seed."""
    dataset, _, rows = served_log(name)
    return _measure(dataset, rows, dataset.reference_end, features_only)[1]


def monitor_rows(dataset, rows, until, features_only=False, **options):
    """The EvaluatedLog of these rows of a data set. `options` are `replay.measure`'s."""
    return replay.evaluate(*_measure(dataset, rows, until, features_only, **options))


def monitor_intact(name, features_only=False):
    """The EvaluatedLog of a log with no fault put into it."""
    dataset, _, rows = served_log(name)
    return monitor_rows(dataset, rows, dataset.until, features_only)


def monitor_broken(name, kind_group, seed, features_only=False):
    """The EvaluatedLog of a log with faults of one group of kinds, and those Faults. No probes are run."""
    log = served_log(name)
    rows, faults = break_log(log, KIND_GROUPS[kind_group], seed)
    options = {"baselines_from": _baselines(name, features_only), "with_probes": False}
    return monitor_rows(log.dataset, rows, log.dataset.until, features_only, **options), faults
