"""Gives a new baseline the control limits that the one before it had learnt."""

from datetime import datetime

import numpy as np
from msgspec import structs

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.alarms.monitor_charts import input_charts
from driftloop.core.alarms.transfer import transfer_limits
from driftloop.core.baseline import Baseline
from driftloop.core.data.arrays import Floats
from driftloop.core.data.series import MetricHistory
from driftloop.core.data.windows import Window
from driftloop.core.performance.relayout import Positions
from driftloop.pipeline.baselines.continuity import shared_series
from driftloop.pipeline.context import RunContext
from driftloop.store.records import BaselineRecord

# How many windows are measured on both the old and the new baseline, to carry the limits from one to the other.
_OVERLAP_WINDOWS = 7


def with_limits_of(context: RunContext, previous: BaselineRecord, new: Baseline, period: Window) -> Baseline:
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


def with_learnt_history(context: RunContext, previous: BaselineRecord, new: Baseline) -> Baseline:
    """An edit's baseline, with all the windows that the previous one's limits rest on, for the series of both."""
    old, calendar = context.store.baselines.load(previous.number).baseline, context.monitor.calendar
    charts = _charts_at(context, previous, new.start)
    learnt = charts.history
    if old.period != new.period or any(window != calendar.at(window.start) for window in learnt.windows):
        return new

    windows = sorted({*new.history.windows, *learnt.windows})
    from_own, from_learnt = Positions(new.history.windows, windows), Positions(learnt.windows, windows)
    shared = shared_series(old, charts.charted.series, new)

    def combine(own: Floats, old_values: Floats, fill: float) -> Floats:
        combined = np.full((len(windows), len(new.series)), fill)
        combined[from_own.kept] = own
        combined[:, shared.kept] = fill
        combined[np.ix_(from_learnt.kept, shared.kept)] = old_values[np.ix_(from_learnt.sources, shared.sources)]
        return combined

    values, sizes = combine(new.history.values, learnt.values, np.nan), combine(new.history.sizes, learnt.sizes, 0.0)
    return structs.replace(new, history=MetricHistory(windows, values, sizes))


def _charts_at(context: RunContext, record: BaselineRecord, moment: datetime) -> ControlChartSet:
    """A baseline's control charts of the inputs, with the limits that they had learnt by this moment."""
    store, monitor = context.store, context.monitor
    baseline = store.baselines.load(record.number).baseline
    charts = input_charts(baseline, monitor.alarm_settings, monitor.calendar)
    starts = store.results.in_control_starts(record.number, Window(baseline.start, moment), charts.windows_wanted)
    in_control = store.measurements.window_measurements(starts, record.number)
    charts.learn([(measurement.window, measurement.metric_values) for measurement in in_control])
    return charts
