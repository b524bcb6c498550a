"""After a promotion or a rollback: find when serving switched, and give the new model a baseline of its own."""

from datetime import datetime
from typing import Any

from msgspec import structs

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.transfer import transfer_limits
from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import Window
from driftloop.core.evaluator import input_charts
from driftloop.core.retraining.plan import LENGTHS
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining.samples import rounds_of
from driftloop.store.retrains import plan_of
from driftloop.warehouse import checksums

_OVERLAP = 7  # windows measured on both baselines


def switch(context: RunContext, record: Any, baseline: Baseline, due: list[Window]) -> datetime | None:
    """The first due window that the new model served. Logs with no version are taken to switch at once."""
    version, schema = baseline.target.version, baseline.reference.schema
    later = [window for window in due if window.start + (window.end - window.start) / 10 >= record.effective_at]
    if not later:
        return None
    known = schema.columns[schema.index[version]].levels[:1] if version else []
    for window, counts in zip(later, checksums.levels(context.sources.log, later, version or ""), strict=True):
        if counts.total() and sum(counts[name] for name in known) < 0.1 * counts.total():
            return window.start
    return None


def successor(context: RunContext, record: Any, number: int, start: datetime) -> Baseline:
    """Features are compared with the new model's training period, at limits carried over from the old baseline.

    Its outputs and performance are learnt from the windows that it serves, since those are surely out of sample.
    """
    monitor, old = context.monitor, context.store.baselines.load(number)[0]
    earliest = start - LENGTHS[-1] * rounds_of(context.sources, old).size
    trained_from = monitor.calendar.at(max(plan_of(record).start, earliest) if record.plan else earliest).start
    new = fit_baseline(context.sources, Window(trained_from, start), start, monitor.calendar.at(start).end, live=True)
    watch = input_charts(old, monitor.alarm_settings, monitor.calendar)
    quiet = context.store.results.quiet(number, (old.start, start), watch.windows_wanted)
    watch.learn(
        [(seen.window, seen.metric_values) for seen in context.store.measurements.window_measurements(quiet, number)]
    )
    stored = {
        row.window_start
        for row in context.store.measurements.since(trained_from)
        if row.baseline == number and row.row_count
    }
    rows = [row for row, window in enumerate(new.history.windows) if window.start in stored][-_OVERLAP:]
    if not rows or monitor.alarms.limits == "textbook":
        return new
    again = new.history.select(rows, range(len(new.series)))
    seen = context.store.measurements.window_measurements([window.start for window in again.windows], number)
    features = {"", *(column.name for column in new.reference.schema.columns if column.role == "feature")}
    history = transfer_limits(
        watch, [ChartPoint(one.window, one.metric_values) for one in seen], new.series, again, features
    )
    # Detectors are fitted anew, so what the old ones read says nothing of these.
    history.values[:, [not one.column and one.family == "detector" for one in new.series]] = float("nan")
    return structs.replace(new, history=history)
