"""Evaluates a monitor's windows in order: checks and control charts, then incidents, then the decision."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from driftloop.core.alarms.monitor_charts import ChartedWindow, ChartResults, MonitorCharts
from driftloop.core.alarms.recent_normal import RecentNormal
from driftloop.core.baseline import Baseline
from driftloop.core.checks import WindowChecks, health_window
from driftloop.core.data.conditions import Condition
from driftloop.core.data.results import Status
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.faults.state import FeedState
from driftloop.core.health.checker import HealthState
from driftloop.core.incidents import answers, recent_past, tracker
from driftloop.core.incidents.conditions import as_condition, as_finding
from driftloop.core.incidents.context import Departure, DiagnosisContext
from driftloop.core.incidents.findings import collect_findings
from driftloop.core.incidents.model import Answer, Finding, Incident
from driftloop.core.incidents.spoilt_rows import SpoiltRows, find_spoilt_rows
from driftloop.core.incidents.window_status import WindowStatus, decide_window_status
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.form import WindowForm
from driftloop.core.retraining.evidence import GainEvidence
from driftloop.core.retraining.feedback import IN_FLIGHT, detect_feedback_loop
from driftloop.core.retraining.policy import Decision, Policy
from driftloop.core.window_result import WindowResult


@dataclass
class EvaluatorState:
    """All that one window hands to the next. It is stored with each window, so that a run can resume from any."""

    incidents: list[Incident] = field(default_factory=list)  # open, or closed lately
    silenced: list[answers.Silenced] = field(default_factory=list)
    recent_inputs: RecentNormal | None = None
    recent_labels: RecentNormal | None = None
    feeds: FeedState = field(default_factory=FeedState)
    health: HealthState = field(default_factory=HealthState)
    gains: GainEvidence = field(default_factory=GainEvidence)

    @property
    def open_incidents(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.is_open]

    @property
    def out_of_control(self) -> list[Finding]:
        return [finding for incident in self.open_incidents for finding in incident.findings if finding.out_of_control]


class WindowEvaluator:
    """Evaluates the windows of one baseline. Give them to `evaluate` in order, after `resume` or `take_over`."""

    def __init__(
        self,
        baseline: Baseline,
        labels: LabelBaseline | None,
        settings: AlarmSettings,
        calendar: Calendar,
        policy: Policy,
        horizon: timedelta,
        influence: dict[str, float] | None = None,
        given_answers: Sequence[Answer] = (),
        sensitive: Collection[str] = (),
    ) -> None:
        """`horizon` is how late labels may arrive. `influence` replaces the baseline's estimate of it."""
        self.state = EvaluatorState()
        self.charts = MonitorCharts(baseline, labels, settings, calendar)
        self.checks = WindowChecks(baseline, labels, settings, calendar, horizon, sensitive)
        self._baseline = baseline
        self._label_baseline = labels
        self._settings = settings
        self._calendar = calendar
        self._policy = policy
        self._horizon = horizon
        self._influence = influence or baseline.influence
        self._answers = {answer.incident: answer for answer in given_answers}

    def resume(
        self,
        state: EvaluatorState,
        in_control: list[WindowMeasurement],
        recent: list[WindowMeasurement],
        forms: Sequence[WindowForm],
    ) -> None:
        """Carry on from a stored window of this baseline, which is the last of `recent`.

        `forms` are those of the windows in `state.feeds.replayed_starts`.
        """
        self.state, charts = state, self.charts
        charts.tighten([_charted(measurement) for measurement in in_control])
        charts.resume([_charted(measurement) for measurement in recent])
        charts.recent_inputs.normal = state.recent_inputs or charts.recent_inputs.normal
        if charts.recent_labels and state.recent_labels:
            charts.recent_labels.normal = state.recent_labels
        self.checks.feeds.resume(state.feeds, forms)
        self.checks.health.resume(state.health, [health_window(measurement) for measurement in recent])

    def take_over(
        self,
        state: EvaluatorState,
        last_window: datetime,
        forms: Sequence[WindowForm],
        *,
        new_reference: bool,
        new_model: bool,
    ) -> None:
        """Carry on from the last window of the baseline before. What was wrong stays wrong."""
        self.state = EvaluatorState(state.incidents, state.silenced, health=state.health)
        self.checks.feeds.resume(state.feeds, forms)
        self.checks.health.resume(state.health, [])
        self._apply_answers(self._baseline.start)
        self._apply_latest_retrain(self._calendar.at(self._baseline.start))
        if new_model:
            self.checks.health.change_model()
        if new_reference:
            tracker.carry_over(self.state.incidents, last_window)

    def evaluate(self, measurement: WindowMeasurement) -> WindowResult:
        """Evaluate the next window, and move `state` on to it."""
        state, window = self.state, measurement.window
        self._apply_answers(window.start)
        against_reference = self.charts.against_reference(_charted(measurement))
        context = self._update_incidents(measurement, against_reference)
        self._apply_latest_retrain(window)
        state.gains.update(measurement.probe, state.incidents, self._settings)
        status, reason = self._status(measurement, context)

        has_alarms = any(result.alarms.any() for result in against_reference if result is not None)
        is_unusual = bool(self._settings.muted(window) or self._settings.holiday(window))
        in_control = not (has_alarms or is_unusual or state.open_incidents)
        if in_control:
            self.charts.tighten([_charted(measurement)])
        return WindowResult(
            status=status,
            reason=reason,
            in_control=in_control,
            decision=self._decide(window, status, reason),
            inputs=against_reference.inputs,
            labels=against_reference.labels,
            out_of_control=state.out_of_control,
        )

    def _update_incidents(self, measurement: WindowMeasurement, against_reference: ChartResults) -> DiagnosisContext:
        """Run the checks, chart what they have not shown to be spoilt, and learn from what turns out to be normal."""
        state, charts, window = self.state, self.charts, measurement.window
        reported = self._run_checks(measurement)
        raised = answers.without_silenced(reported, state.silenced)
        spoilt = self._spoilt_rows(raised)
        context = self._chart_recent_past(measurement, against_reference, spoilt)
        alarms = collect_findings(context)
        findings = raised + answers.without_silenced(alarms, state.silenced)
        state.incidents = tracker.update_incidents(state.incidents, findings, context, self._horizon)
        if measurement.rows:
            state.silenced = answers.still_silenced(state.silenced, reported + alarms)

        self.checks.learn(window, [as_condition(finding) for finding in raised])
        state.feeds, state.health = self.checks.feeds.state, self.checks.health.state
        recent_past.update(charts.recent_inputs, state.incidents, window.start, spoilt.inputs, of_labels=False)
        state.recent_inputs = charts.recent_inputs.normal
        if charts.recent_labels and context.labels:
            recent_past.update(charts.recent_labels, state.incidents, window.start, spoilt.labels, of_labels=True)
            state.recent_labels = charts.recent_labels.normal
        return context

    def _run_checks(self, measurement: WindowMeasurement) -> list[Finding]:
        """A finding for each condition that holds. The model is judged only on rows that no fault has spoilt."""
        now = measurement.window.start
        faults = [as_finding(each, now) for each in self.checks.faults(measurement, self.charts.expected_rows)]
        spoilt = self._spoilt_rows(answers.without_silenced(faults, self.state.silenced))
        unfit = [exclusion.rows for exclusion in spoilt.labels if exclusion.columns is None]
        others = self.checks.of_labels(measurement, unfit) + self._feedback_conditions(measurement.window)
        return faults + [as_finding(condition, now) for condition in others]

    def _spoilt_rows(self, new_findings: Sequence[Finding] = ()) -> SpoiltRows:
        unanswered = [each for each in self.state.incidents if each.resolution not in ("accepted", "dismissed")]
        faults = [fault for incident in unanswered for fault in incident.faults]
        faults += [finding for finding in new_findings if finding.fault]
        return find_spoilt_rows(faults, self._baseline, self._influence)

    def _chart_recent_past(
        self, measurement: WindowMeasurement, against_reference: ChartResults, spoilt: SpoiltRows
    ) -> DiagnosisContext:
        charts, labels = self.charts, None
        inputs = charts.recent_inputs.evaluate(against_reference.inputs, spoilt.inputs)
        departures = [Departure(against_reference.inputs, at) for at in charts.recent_inputs.departed(against_reference.inputs)]
        if charts.recent_labels and against_reference.labels:
            labels = charts.recent_labels.evaluate(against_reference.labels, spoilt.labels)
            departures += [Departure(against_reference.labels, at) for at in charts.recent_labels.departed(against_reference.labels)]
        return DiagnosisContext(
            window=measurement.window,
            calendar=self._calendar,
            baseline=self._baseline,
            influence=self._influence,
            inputs=inputs,
            labels=labels,
            load_profile=measurement.load_profile,
            describe_cost=self.checks.health.cost,
            departures=departures,
            settings=self._settings,
        )

    def _apply_answers(self, now: datetime) -> None:
        """Close the incidents that people answered before this window, and make normal what they accepted."""
        for incident in self.state.open_incidents:
            answer = self._answers.get(incident.name)
            if answer is None or answer.window >= now:
                continue
            active = incident.active_findings
            self.state.silenced += answers.apply_answer(answer, incident)
            if answer.resolution == "accepted":
                self._accept(active)

    def _accept(self, findings: list[Finding]) -> None:
        for finding in findings:
            if finding.is_condition:
                self.checks.accept(as_condition(finding))
        steps, others = [finding for finding in findings if finding.is_step], self._spoilt_rows()
        faults = find_spoilt_rows([finding for finding in findings if finding.fault], self._baseline, self._influence)
        of_inputs, of_labels = ([step for step in steps if step.from_labels == side] for side in (False, True))
        recent_past.accept(self.charts.recent_inputs, of_inputs, faults.inputs, others.inputs)
        if self.charts.recent_labels:
            recent_past.accept(self.charts.recent_labels, of_labels, faults.labels, others.labels)

    def _feedback_conditions(self, window: Window) -> list[Condition]:
        policy = self._policy
        retrains = [past for past in policy.retrains_before(window) if past.window_start >= policy.feedback_start]
        hurt_since = min((incident.opened for incident in self.state.open_incidents if incident.is_harm), default=None)
        clause = detect_feedback_loop(retrains, hurt_since, self.state.gains.is_overwhelming)
        if clause is None:
            return []
        sentence = f"As of {self._calendar.name(window.start)}, {clause}."
        return [Condition("feedback", "retrains", self._baseline.target.label or "", sentence, window)]

    def _apply_latest_retrain(self, window: Window) -> None:
        """Once the latest retrain has a result, gather evidence afresh. A promotion closes incidents too."""
        retrains = self._policy.retrains_before(window)
        if not retrains or retrains[-1].outcome in (*IN_FLIGHT, "failed"):
            return
        latest = retrains[-1]
        if latest.window_start >= self._baseline.start:
            self.state.gains.reset_after(latest.window_start, rejected=latest.outcome == "rejected")
        if latest.outcome == "promoted" and latest.settled_window and latest.settled_window < window.start:
            tracker.supersede(self.state.incidents, latest.settled_window)

    def _status(self, measurement: WindowMeasurement, context: DiagnosisContext) -> WindowStatus:
        outcome = decide_window_status(
            context,
            self.state.open_incidents,
            rows=measurement.rows,
            # A mute does not hide a broken schema.
            mute_reason=None if measurement.schema_breaks else self._settings.muted(measurement.window),
            label_baseline=self._label_baseline,
        )
        if outcome.status == "ok" and self.charts.inputs.is_learning:
            windows = self.charts.inputs.windows_learnt
            return WindowStatus("ok", f"limits are wide: they rest on {windows} windows so far")
        return outcome

    def _decide(self, window: Window, status: Status, reason: str | None) -> Decision:
        """Ask the policy, and mark the incident that it escalates, if any."""
        open_incidents = self.state.open_incidents
        decision = self._policy.decide(window, status, reason, open_incidents, self.state.gains)
        for incident in open_incidents:
            if decision.action == "escalate" and decision.incident == incident.name:
                incident.escalated = True
        return decision


def _charted(measurement: WindowMeasurement) -> ChartedWindow:
    return ChartedWindow(measurement.window, measurement.metric_values, measurement.arrived_labels)
