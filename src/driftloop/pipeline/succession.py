"""After a promotion or a rollback: find when serving switched, and give the new model a baseline of its own."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from driftloop.core.alarms.carry import carry
from driftloop.core.alarms.verdict import Point
from driftloop.core.baseline import Baseline
from driftloop.core.judge import watch_inputs
from driftloop.core.retraining.plan import LENGTHS
from driftloop.core.windows import Window
from driftloop.pipeline.fit import fit_baseline
from driftloop.pipeline.prospects import rounds_of
from driftloop.pipeline.session import Session
from driftloop.store.retrains import plan_of
from driftloop.warehouse import census

_OVERLAP = 7  # windows measured on both baselines


def switch(session: Session, record: Any, baseline: Baseline, due: list[Window]) -> datetime | None:
    """The first due window that the new model served. Logs with no version are taken to switch at once."""
    version, grid = baseline.target.version, baseline.reference.grid
    later = [window for window in due if window.start + (window.end - window.start) / 10 >= record.effective_at]
    if not later:
        return None
    known = grid.columns[grid.index[version]].levels[:1] if version else []
    for window, counts in zip(later, census.levels(session.log, later, version or ""), strict=True):
        if counts.total() and sum(counts[name] for name in known) < 0.1 * counts.total():
            return window.start
    return None


def successor(session: Session, record: Any, number: int, start: datetime) -> Baseline:
    """Features are compared with the new model's training period, at limits carried over from the old baseline.

    Its outputs and performance are learnt from the windows that it serves, since those are surely out of sample.
    """
    monitor, old = session.monitor, session.baselines.load(number)[0]
    earliest = start - LENGTHS[-1] * rounds_of(session, old).size
    trained_from = monitor.calendar.at(max(plan_of(record).start, earliest) if record.plan else earliest).start
    new = fit_baseline(session, Window(trained_from, start), start, monitor.calendar.at(start).end, live=True)
    watch = watch_inputs(old, monitor.alarm_settings, monitor.calendar)
    quiet = session.results.quiet(number, (old.start, start), watch.windows_wanted)
    watch.learn([(seen.window, seen.readings) for seen in session.measurements.observations(quiet, number)])
    stored = {
        row.window_start for row in session.measurements.since(trained_from) if row.baseline == number and row.row_count
    }
    rows = [row for row, window in enumerate(new.track.windows) if window.start in stored][-_OVERLAP:]
    if not rows or monitor.alarms.limits == "textbook":
        return new
    again = new.track.select(rows, range(len(new.series)))
    seen = session.measurements.observations([window.start for window in again.windows], number)
    features = {"", *(column.name for column in new.reference.grid.columns if column.role == "feature")}
    track = carry(watch, [Point(one.window, one.readings) for one in seen], new.series, again, features)
    # Detectors are fitted anew, so what the old ones read says nothing of these.
    track.values[:, [not one.column and one.family == "detector" for one in new.series]] = float("nan")
    return replace(new, track=track)
