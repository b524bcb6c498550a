"""Evaluates a monitor's windows in order: control charts, then incidents, then the decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint, ChartResult
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.alarms.metric_rows import metric_rows, signal_rows
from driftloop.core.alarms.traffic import Traffic, longest_normal_gap
from driftloop.core.baseline import Baseline
from driftloop.core.data.results import MetricRow, SignalRow, Status, ValidationRow
from driftloop.core.data.series import VOLUME, MetricValues
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.incidents import recovery, tracker
from driftloop.core.incidents.context import Condition, DiagnosisContext
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING, Finding, Incident
from driftloop.core.incidents.window_status import WindowStatus, decide_window_status
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.profile import Profile
from driftloop.core.retraining.feedback import IN_FLIGHT, detect_feedback_loop
from driftloop.core.retraining.policy import Decision, Policy
from driftloop.core.retraining.probe import Regret, RetrainProbe

_LABELS_BUDGET_SHARE = 0.22  # of the false alarms; the inputs' charts have the rest
_BUDGET_SHARE_WITH_SEQUENTIAL = 0.8  # sequential detectors can turn a near miss into an alarm, which uses the rest


@dataclass(frozen=True)
class WindowMeasurement:
    """What was measured of one window."""

    window: Window
    rows: int
    metric_values: MetricValues
    arrived_labels: ArrivedLabels | None  # the labels that arrived in it, whenever their rows were logged
    load_profile: Callable[[], Profile]
    schema_breaks: list[ValidationRow] = field(default_factory=list)  # failed expectations that are faults outright
    probe: RetrainProbe | None = None


@dataclass
class EvaluatorState:
    """All that one window hands to the next. It is stored with each window, so that a run can resume from any."""

    incidents: list[Incident] = field(default_factory=list)  # open, or closed lately
    regret: Regret = field(default_factory=Regret)
    traffic: Traffic = field(default_factory=Traffic)

    @property
    def open_incidents(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.is_open]

    @property
    def out_of_control(self) -> list[Finding]:
        return [finding for incident in self.incidents for finding in incident.findings if finding.out_of_control]


@dataclass(frozen=True)
class WindowResult:
    """The outcome of evaluating one window. Its rows are built only if they are asked for."""

    status: Status
    reason: str | None
    in_control: bool  # nothing was wrong, so limits may be learnt from it
    volume: float  # the traffic level that it was charted against
    decision: Decision
    inputs: ChartResult
    labels: ChartResult | None
    out_of_control: list[Finding]  # their series stay in alert, whether or not they alarm again

    @cached_property
    def metrics(self) -> list[MetricRow]:
        rows = self._metric_rows(self.inputs, from_labels=False)
        if self.labels is not None:
            rows += self._metric_rows(self.labels, from_labels=True)
        if self.inputs.metric_values.sizes.any():
            return rows
        # A gap in the logs can be long, so an empty window stores nothing about its columns.
        return [row for row in rows if not row.column_name or _is_of_arrived_labels(row)]

    @property
    def signals(self) -> list[SignalRow]:
        return signal_rows(self.inputs) + ([] if self.labels is None else signal_rows(self.labels))

    def _metric_rows(self, result: ChartResult, from_labels: bool) -> list[MetricRow]:
        keys = [finding.key for finding in self.out_of_control if finding.from_labels == from_labels]
        positions = {result.index[key] for key in keys if key in result.index}
        return metric_rows(result, positions, self.reason if self.status == "not_evaluated" else None)


def _is_of_arrived_labels(row: MetricRow) -> bool:
    return row.value is not None and row.metric.startswith(("arrived", "excess"))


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


class WindowEvaluator:
    """Evaluates the windows of one baseline. Give them to `evaluate` in order, after `resume` if any came before."""

    def __init__(
        self,
        baseline: Baseline,
        labels: LabelBaseline | None,
        settings: AlarmSettings,
        calendar: Calendar,
        policy: Policy,
        horizon: timedelta,
        influence: dict[str, float] | None = None,
    ) -> None:
        """`horizon` is how late labels may arrive. `influence` replaces the baseline's estimate of it."""
        self.state = EvaluatorState()
        self._baseline = baseline
        self._label_baseline = labels
        self._settings = settings
        self._calendar = calendar
        self._policy = policy
        self._horizon = horizon
        self._influence = influence or baseline.influence
        self._input_charts = input_charts(baseline, settings, calendar)
        self._normal_gap = longest_normal_gap(baseline.history.values[:, self._input_charts.index[VOLUME]])
        self._label_charts = None
        if labels is not None:
            share = _charts_budget_share(baseline) * _LABELS_BUDGET_SHARE
            self._label_charts = ControlChartSet(labels.series, labels.history, settings, calendar, share)

    @property
    def windows_wanted(self) -> tuple[int, int]:
        """How many of the earliest in-control windows the limits would learn from: of any, and of those with labels."""
        return self._input_charts.windows_wanted, self._label_charts.windows_wanted if self._label_charts else 0

    def resume(
        self, state: EvaluatorState, in_control: list[WindowMeasurement], recent: list[tuple[WindowMeasurement, float]]
    ) -> None:
        """Carry on from a stored window. `recent` are the latest, each with its `WindowResult.volume`."""
        self.state = state
        self._learn(in_control)
        self._input_charts.resume([ChartPoint(past.window, past.metric_values, level) for past, level in recent])
        if self._label_charts:
            self._label_charts.resume([point for past, _ in recent if (point := self._label_point(past))])

    def evaluate(self, measurement: WindowMeasurement) -> WindowResult:
        """Evaluate the next window, and move `state` on to it."""
        state, window = self.state, measurement.window
        point = ChartPoint(window, measurement.metric_values, state.traffic.level)
        expected_rows = self._input_charts.expected_value(point, VOLUME)
        muted = self._settings.muted(window)
        if not muted:
            state.traffic.count_window(measurement.rows, expected_rows)
            point = point._replace(stale=state.traffic.is_stale(expected_rows, self._normal_gap))

        context = self._run_charts(measurement, point)
        state.incidents = tracker.update_incidents(state.incidents, context, self._horizon)
        self._apply_latest_retrain(window)
        self._add_probe(measurement.probe)
        status, reason = self._status(measurement, context, muted)

        out_of_control = state.out_of_control
        in_control = not (muted or out_of_control or state.open_incidents)
        if in_control:
            self._learn([measurement])
        volume_is_off = any(finding.key == VOLUME for finding in out_of_control)
        if not (muted or volume_is_off or self._settings.textbook):
            state.traffic.update_level(measurement.rows, expected_rows, self._calendar.size)
        return WindowResult(
            status=status,
            reason=reason,
            in_control=in_control,
            volume=point.traffic_level,
            decision=self._decide(window, status, reason),
            inputs=context.inputs,
            labels=context.labels,
            out_of_control=out_of_control,
        )

    def _label_point(self, measurement: WindowMeasurement) -> ChartPoint | None:
        """The labels that arrived in a window, or None if labels were not yet charted then."""
        if self._label_baseline is None or measurement.window.end <= self._label_baseline.since:
            return None
        arrived = measurement.arrived_labels
        metric_values = self._label_baseline.metric_values(arrived)
        return ChartPoint(measurement.window, metric_values, error_stream=arrived.stream if arrived else None)

    def _learn(self, in_control: list[WindowMeasurement]) -> None:
        self._input_charts.learn([(measurement.window, measurement.metric_values) for measurement in in_control])
        if self._label_charts:
            points = [self._label_point(measurement) for measurement in in_control if measurement.arrived_labels]
            self._label_charts.learn([(point.window, point.metric_values) for point in points if point])

    def _run_charts(self, measurement: WindowMeasurement, point: ChartPoint) -> DiagnosisContext:
        """Chart the window's inputs and arrived labels, and gather all that diagnosis needs."""
        restarts = recovery.column_restarts(self.state.incidents, self._calendar.size)
        return DiagnosisContext(
            window=measurement.window,
            calendar=self._calendar,
            baseline=self._baseline,
            influence=self._influence,
            inputs=self._chart(self._input_charts, point, restarts),
            labels=self._chart_labels(measurement),
            conditions=self._schema_conditions(measurement) + self._feedback_conditions(measurement.window),
            load_profile=measurement.load_profile,
            min_effect=0.0 if self._settings.textbook else self._settings.min_effect,
        )

    def _chart_labels(self, measurement: WindowMeasurement) -> ChartResult | None:
        charts, labels, point = self._label_charts, self._label_baseline, self._label_point(measurement)
        if charts is None or labels is None or point is None:
            return None
        restart = recovery.labels_restart(self.state.incidents, point.window.start, self._calendar.size, labels.delay)
        return self._chart(charts, point, {series.column: restart for series in charts.series} if restart else {})

    def _chart(self, charts: ControlChartSet, point: ChartPoint, restarts: dict[str, datetime]) -> ChartResult:
        baseline = self._baseline
        return charts.evaluate(point, restarts, baseline.reference.settings.sequential, baseline.target.label)

    def _schema_conditions(self, measurement: WindowMeasurement) -> list[Condition]:
        return [
            Condition(("", row.column_name, f"{row.suite}:{row.expectation}"), "table", row.reason or "")
            for row in measurement.schema_breaks
        ]

    def _feedback_conditions(self, window: Window) -> list[Condition]:
        policy = self._policy
        retrains = [past for past in policy.retrains_before(window) if past.window_start >= policy.feedback_start]
        degraded_since = [
            incident.opened
            for incident in self.state.open_incidents
            if incident.degraded and incident.kind in ANSWERED_BY_RETRAINING
        ]
        sentence = detect_feedback_loop(retrains, min(degraded_since, default=None), self.state.regret.is_overwhelming)
        key = "", self._baseline.target.label or "", "retrains"
        return [Condition(key, "feedback", sentence)] if sentence else []

    def _apply_latest_retrain(self, window: Window) -> None:
        """Once this baseline's latest retrain has a result, reset the regret. A promotion closes incidents too."""
        retrains = self._policy.retrains_before(window)
        if not retrains:
            return
        latest = retrains[-1]
        if latest.window_start < self._baseline.start or latest.outcome in (*IN_FLIGHT, "failed"):
            return
        self.state.regret.reset_after(latest.window_start, rejected=latest.outcome == "rejected")
        if latest.outcome == "promoted" and latest.settled_window and latest.settled_window < window.start:
            tracker.supersede(self.state.incidents, latest.settled_window)

    def _add_probe(self, probe: RetrainProbe | None) -> None:
        if probe is None or self._settings.muted(probe.tested):
            return
        # A fresh model can learn its way round a broken feed, which is no reason to have one.
        if not tracker.overlaps_fault(self.state.incidents, probe.tested):
            self.state.regret.add(probe)

    def _status(self, measurement: WindowMeasurement, context: DiagnosisContext, muted: str | None) -> WindowStatus:
        outcome = decide_window_status(
            context,
            self.state.open_incidents,
            rows=measurement.rows,
            mute_reason=None if measurement.schema_breaks else muted,  # a mute does not hide a broken schema
            label_baseline=self._label_baseline,
        )
        if outcome.status == "ok" and self._input_charts.is_learning:
            windows = self._input_charts.windows_learnt
            return WindowStatus("ok", f"limits are wide: they rest on {windows} windows so far")
        return outcome

    def _decide(self, window: Window, status: Status, reason: str | None) -> Decision:
        """Ask the policy, and mark the incident that it escalates, if any."""
        open_incidents = self.state.open_incidents
        decision = self._policy.decide(window, status, reason, open_incidents, self.state.regret)
        for incident in open_incidents:
            if decision == Decision("escalate", incident.summary, incident.name):
                incident.escalated = True
        return decision
