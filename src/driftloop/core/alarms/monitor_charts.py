"""A monitor's four sets of charts: of its inputs and of its labels, each against the reference and the recent past."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint, ChartResult
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.alarms.recent import RecentCharts
from driftloop.core.baseline import Baseline
from driftloop.core.data.series import VOLUME, MetricValues
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.performance.arrived_labels import DELAY, ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline

_LABELS_BUDGET_SHARE = 0.22  # of the false alarms; the inputs' charts have the rest
_BUDGET_SHARE_WITH_SEQUENTIAL = 0.8  # sequential detectors can turn a near miss into an alarm, which uses the rest


class ChartedWindow(NamedTuple):
    """What the charts read of one window."""

    window: Window
    metric_values: MetricValues
    arrived_labels: ArrivedLabels | None


class ChartResults(NamedTuple):
    """One window's charts against the same reference."""

    inputs: ChartResult  # of the rows logged in it: features, outputs and volume
    labels: ChartResult | None  # of the labels that arrived in it; None until they are charted


def input_charts(baseline: Baseline, settings: AlarmSettings, calendar: Calendar) -> ControlChartSet:
    """The control charts of a baseline's features, outputs and volume."""
    # A reference table gives features their level for good. Outputs on training rows are not what serving will see.
    anchored_columns = set(baseline.features) if baseline.period is None else set()
    anchored = np.array([series.column in anchored_columns for series in baseline.series], bool)
    share = _charts_budget_share(baseline) * (1 - _LABELS_BUDGET_SHARE if baseline.target.label else 1)
    return ControlChartSet(
        baseline.series, baseline.history, settings, calendar, share, anchored=anchored, relearn=baseline.live
    )


def _charts_budget_share(baseline: Baseline) -> float:
    return _BUDGET_SHARE_WITH_SEQUENTIAL if baseline.reference.settings.sequential else 1.0


class MonitorCharts:
    """Those of the labels are None until there is a label baseline."""

    def __init__(
        self, baseline: Baseline, labels: LabelBaseline | None, settings: AlarmSettings, calendar: Calendar
    ) -> None:
        self._baseline, self._label_baseline = baseline, labels
        self.inputs = input_charts(baseline, settings, calendar)
        self.recent_inputs = RecentCharts(self.inputs, settings, calendar)
        self.labels: ControlChartSet | None = None
        self.recent_labels: RecentCharts | None = None
        if labels is not None:
            share = _charts_budget_share(baseline) * _LABELS_BUDGET_SHARE
            self.labels = ControlChartSet(labels.series, labels.history, settings, calendar, share)
            self.recent_labels = RecentCharts(self.labels, settings, calendar)

    @property
    def windows_wanted(self) -> tuple[int, int]:
        """How many of the earliest in-control windows the limits would learn from: of any, and of those with labels."""
        return self.inputs.windows_wanted, self.labels.windows_wanted if self.labels else 0

    @property
    def expected_rows(self) -> float:
        """In the newest window, from the recent traffic and the weekly cycle. NaN while it is unknown."""
        return self.recent_inputs.expected_value(self.inputs.charted.index[VOLUME])

    def resume(self, recent: Sequence[ChartedWindow]) -> None:
        """Carry on after these windows, which an earlier run evaluated."""
        self.inputs.resume([ChartPoint(past.window, past.metric_values) for past in recent])
        if self.labels:
            self.labels.resume(self._label_points(recent))

    def tighten(self, in_control: Sequence[ChartedWindow]) -> None:
        """Let the reference's limits learn from these windows, if they still want any."""
        self.inputs.learn([(past.window, past.metric_values) for past in in_control])
        if self.labels and self.labels.windows_wanted:
            points = self._label_points(past for past in in_control if past.arrived_labels)
            self.labels.learn([(point.window, point.metric_values) for point in points])

    def against_reference(self, current: ChartedWindow) -> ChartResults:
        """Chart the next window against the reference."""
        sequential, label = self._baseline.reference.settings.sequential, self._baseline.target.label
        inputs = self.inputs.evaluate(ChartPoint(current.window, current.metric_values), sequential, label)
        points = self._label_points([current])
        labels = self.labels.evaluate(points[0], sequential, label) if self.labels and points else None
        return ChartResults(inputs, labels)

    def _label_points(self, windows: Iterable[ChartedWindow]) -> list[ChartPoint]:
        """The labels that arrived in each window, from the one in which labels were first charted."""
        baseline, charts = self._label_baseline, self.labels
        if baseline is None or charts is None:
            return []
        points = []
        for window, _, arrived in windows:
            if window.end > baseline.since:
                metric_values = baseline.metric_values(arrived)
                hours = metric_values.values[charts.index["", self._baseline.target.label or "", DELAY]]
                delay = timedelta(hours=float(np.nan_to_num(hours)))
                logged = Window(window.start - delay, window.end - delay)
                points.append(ChartPoint(window, metric_values, logged, arrived.stream if arrived else None))
        return points
