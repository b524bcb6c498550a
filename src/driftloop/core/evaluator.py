"""Judges windows in order: charts, then incidents, then the decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np

from driftloop.core.alarms import metric_rows
from driftloop.core.alarms.chart_result import ChartPoint, ChartResult
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.alarms.traffic import normal_gap
from driftloop.core.baseline import Baseline
from driftloop.core.data.results import MetricRow, SignalRow, Status, ValidationRow
from driftloop.core.data.series import VOLUME, MetricValues
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.incidents.context import Condition, DiagnosisContext, reading
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING
from driftloop.core.incidents.tracker import IncidentTracker
from driftloop.core.performance import arrived_labels
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.profile import Profile
from driftloop.core.retraining.feedback import IN_FLIGHT, detect_feedback_loop
from driftloop.core.retraining.policy import Decision, Policy
from driftloop.core.retraining.probe import RetrainProbe

_LABELS_SHARE = 0.22  # of the budget
_FEW_ROWS = 30

EvaluatorState = IncidentTracker


@dataclass(frozen=True)
class WindowMeasurement:
    """What was measured of one window."""

    window: Window
    rows: int
    metric_values: MetricValues
    arrived_labels: ArrivedLabels | None
    load_profile: Callable[[], Profile]
    schema_breaks: list[ValidationRow] = field(default_factory=list)
    probe: RetrainProbe | None = None


@dataclass(frozen=True)
class WindowResult:
    status: Status
    reason: str | None
    in_control: bool  # fit to learn limits from
    volume: float  # the level that it was charted against
    decision: Decision
    chart_results: list[tuple[ChartResult, set[int]]]  # each with its series that an incident holds to be still off

    @cached_property
    def metrics(self) -> list[MetricRow]:
        unjudged = self.reason if self.status == "not_evaluated" else None
        found = [
            row
            for chart_result, out_of_control in self.chart_results
            for row in metric_rows.metric_rows(chart_result, out_of_control, unjudged)
        ]
        # A gap in the logs can be long, and its one fact is the count.
        return (
            found
            if self.chart_results[0][0].metric_values.sizes.any()
            else [
                r
                for r in found
                if not r.column_name or (r.value is not None and r.metric.startswith(("arrived", "excess")))
            ]
        )

    @property
    def signals(self) -> list[SignalRow]:
        return [row for chart_result, _ in self.chart_results for row in metric_rows.signal_rows(chart_result)]


def input_charts(baseline: Baseline, settings: AlarmSettings, calendar: Calendar) -> ControlChartSet:
    # A table gives features their level for good. Outputs on training rows are not what serving will see.
    features = {column.name for column in baseline.reference.schema.columns if column.role == "feature"}
    anchored = np.array([baseline.period is None and one.column in features for one in baseline.series], bool)
    share = _confirming(baseline) * (1 - _LABELS_SHARE if baseline.target.label else 1)
    return ControlChartSet(baseline.series, baseline.history, settings, calendar, share, anchored, baseline.live)


def _confirming(baseline: Baseline) -> float:
    """Sequential detectors can turn a near miss into an alarm, and that comes out of the budget."""
    return 0.8 if baseline.reference.settings.sequential else 1.0


class WindowEvaluator:
    def __init__(
        self, baseline: Baseline, labels: LabelBaseline | None, settings: AlarmSettings, calendar: Calendar,
        policy: Policy, horizon: timedelta, influence: dict[str, float] | None = None,
    ) -> None:  # fmt: skip
        self._baseline, self._labels, self._settings, self._calendar = baseline, labels, settings, calendar
        self._policy, self._horizon, self._influence = policy, horizon, influence or baseline.influence
        self.state = EvaluatorState()
        self._inputs = input_charts(baseline, settings, calendar)
        self._gaps = normal_gap(baseline.history.values[:, self._inputs.index[VOLUME]])
        share = _confirming(baseline) * _LABELS_SHARE
        self._arrivals = labels and ControlChartSet(labels.series, labels.history, settings, calendar, share)

    @property
    def windows_wanted(self) -> tuple[int, int]:
        """How many of the earliest quiet windows the limits would learn from: of any, and of those with labels."""
        return self._inputs.windows_wanted, self._arrivals.windows_wanted if self._arrivals else 0

    def resume(
        self,
        state: EvaluatorState,
        in_control: list[WindowMeasurement],
        recent: list[tuple[WindowMeasurement, float]],
    ) -> None:
        """Carry on from a stored window. `recent` are the latest, each with the volume it was charted against."""
        self.state = state
        self._learn(in_control)
        self._inputs.resume([ChartPoint(seen.window, seen.metric_values, volume) for seen, volume in recent])
        if self._arrivals:
            self._arrivals.resume([point for seen, _ in recent if (point := self._arrived(seen))])

    def _arrived(self, seen: WindowMeasurement) -> ChartPoint | None:
        if self._labels is None or seen.window.end <= self._labels.since:
            return None
        metric_values = arrived_labels.read(seen.arrived_labels, self._baseline.target, len(self._labels.series))
        return ChartPoint(
            seen.window, metric_values, stream=seen.arrived_labels.stream if seen.arrived_labels else None
        )

    def _learn(self, in_control: list[WindowMeasurement]) -> None:
        self._inputs.learn([(seen.window, seen.metric_values) for seen in in_control])
        if self._arrivals:
            points = (self._arrived(seen) for seen in in_control if seen.arrived_labels)
            self._arrivals.learn([(point.window, point.metric_values) for point in points if point])

    def evaluate(self, seen: WindowMeasurement) -> WindowResult:
        tracker, window, volume = self.state, seen.window, self.state.traffic.level
        muted, delay = self._settings.muted(window), self._labels.delay if self._labels else timedelta(0)
        restarts, labels_restart = tracker.restarts(window.start, self._calendar.size, delay)
        streams = self._baseline.reference.settings.sequential, self._baseline.target.label
        usual = self._inputs.center(ChartPoint(window, seen.metric_values, volume), VOLUME)
        stale = not muted and tracker.traffic.is_stale(seen.rows, usual, self._gaps)
        inputs = self._inputs.evaluate(ChartPoint(window, seen.metric_values, volume, stale), restarts, *streams)
        arrived = self._arrived(seen)
        labels = None
        if self._arrivals and arrived:
            restarts = {one.column: labels_restart for one in self._arrivals.series} if labels_restart else {}
            labels = self._arrivals.evaluate(arrived, restarts, *streams)
        context = DiagnosisContext(
            window,
            self._calendar,
            self._baseline,
            self._influence,
            inputs,
            labels,
            self._conditions(seen),
            seen.load_profile,
            0.0 if self._settings.textbook else self._settings.min_effect,
        )
        tracker.step(context, self._horizon)
        self._weigh_retrains(seen)
        still_open = [incident for incident in tracker.incidents if incident.closed is None]
        out_of_control = [
            finding for incident in tracker.incidents for finding in incident.findings if finding.out_of_control
        ]
        status, reason = self._status(seen, context, muted)
        in_control = not (out_of_control or muted or still_open)
        if in_control:
            self._learn([seen])
        if not (muted or self._settings.textbook or any(finding.key == VOLUME for finding in out_of_control)):
            tracker.traffic.follow(seen.rows, usual, self._calendar.size)
        chart_results = [
            (chart_result, {chart_result.index[f.key] for f in out_of_control if context.chart_result(f) is chart_result})
            for chart_result in (inputs, labels) if chart_result
        ]  # fmt: skip
        decision = self._policy.decide(window, status, reason, still_open, tracker.regret)
        for incident in still_open:
            incident.escalated |= decision == ("escalate", incident.summary, incident.name)
        return WindowResult(status, reason, in_control, volume, decision, chart_results)

    step = evaluate  # OLD-API

    @property
    def tracker(self) -> EvaluatorState:  # OLD-API
        return self.state

    def _conditions(self, seen: WindowMeasurement) -> list[Condition]:
        found = [
            Condition(("", row.column_name, f"{row.suite}:{row.expectation}"), "table", row.reason or "")
            for row in seen.schema_breaks
        ]
        history = [one for one in self._policy.before(seen.window) if one.window_start >= self._policy.fresh_start]
        hurt = [
            i.opened
            for i in self.state.incidents
            if i.closed is None and i.kind in ANSWERED_BY_RETRAINING and i.degraded
        ]
        if sentence := detect_feedback_loop(history, min(hurt, default=None), self.state.regret.overwhelming):
            found.append(Condition(("", self._baseline.target.label or "", "retrains"), "feedback", sentence))
        return found

    def _weigh_retrains(self, seen: WindowMeasurement) -> None:
        tracker = self.state
        for retrain in self._policy.before(seen.window)[-1:]:
            if retrain.window_start >= self._baseline.start and retrain.outcome not in (*IN_FLIGHT, "failed"):
                tracker.regret.answer(retrain.window_start, retrain.outcome == "rejected")
                if (
                    retrain.outcome == "promoted"
                    and retrain.settled_window
                    and retrain.settled_window < seen.window.start
                ):
                    tracker.supersede(retrain.settled_window)
        # A fresh model can learn its way round a broken feed, which is no reason to have one.
        if seen.probe and not tracker.was_faulty(seen.probe.tested) and not self._settings.muted(seen.probe.tested):
            tracker.regret.add(seen.probe)

    def _status(
        self, seen: WindowMeasurement, context: DiagnosisContext, muted: str | None
    ) -> tuple[Status, str | None]:
        still_open = [incident for incident in self.state.incidents if incident.closed is None]
        if not seen.rows:
            return "not_evaluated", "no rows"
        if muted and not seen.schema_breaks:
            return "not_evaluated", f"muted: {muted}"
        if alerting := [incident for incident in still_open if incident.out_of_control]:
            return "alert", "; ".join(f"{i.kind}: {', '.join(i.columns[:3]) or 'all rows'}" for i in alerting)
        if seen.rows < _FEW_ROWS and not seen.rows >= reading(context.inputs, VOLUME)[0] / 2:
            return "not_evaluated", f"too little data: {seen.rows} rows"
        if np.isnan(context.inputs.z[-1]).all():
            return "not_evaluated", "too few windows so far to set limits"
        notes = []
        if still_open:
            notes.append("back within limits, but an incident is still open")
        near = [v.series[i].column for v in (context.inputs, context.labels) if v for i in np.flatnonzero(v.near_miss)]
        if near:
            notes.append(f"close to an alarm: {', '.join(list(dict.fromkeys(name or 'volume' for name in near))[:3])}")
        if blind := self._uncompared(context.inputs):
            notes.append(f"could not be compared: {', '.join(blind[:3])}")
        if self._labels_stopped(context):
            notes.append("labels have stopped arriving")
        if notes:
            return "warning", "; ".join(notes)
        if self._inputs.learning:
            return "ok", f"limits are wide: they rest on {self._inputs.windows_learnt} windows so far"
        return "ok", None

    def _uncompared(self, inputs: ChartResult) -> list[str]:
        names = [column.name for column in self._baseline.reference.schema.columns]
        return [name for name in names if np.isnan(inputs.metric_values.values[inputs.index["", name, "psi"]])]

    def _labels_stopped(self, context: DiagnosisContext) -> bool:
        if self._labels is None or context.labels is None or not self._labels.history.windows:
            return False
        delays = self._labels.history.values[
            :, context.labels.index["", self._baseline.target.label or "", arrived_labels.DELAY]
        ]
        due = max(self._labels.since, self._baseline.start) + timedelta(hours=float(np.nanmax(np.r_[0, delays])))
        silent = np.isnan(context.labels.z[-3:]).all() and context.labels.recent[-3:][0].start > due
        return bool(silent and np.isfinite(delays).mean() > 0.9)
