"""Evaluates a monitor's windows in order: checks and control charts, then incidents, then the decision."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from driftloop.core.data.conditions import Condition
from driftloop.core.data.results import Status
from driftloop.core.data.windows import Window
from driftloop.core.detector import Detector
from driftloop.core.evaluator_state import EvaluatorState
from driftloop.core.incidents import tracker
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.identity import IncidentNames
from driftloop.core.incidents.model import Answer, Incident
from driftloop.core.incidents.severity import pages_now
from driftloop.core.incidents.window_status import WindowStatus, decide_window_status
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.profiling.form import WindowForm
from driftloop.core.retraining.evidence import GainEvidence
from driftloop.core.retraining.feedback import IN_FLIGHT, detect_feedback_loop
from driftloop.core.retraining.policy import Decision, Policy, SeenRetrain
from driftloop.core.window_result import WindowResult


class BaselineChange(NamedTuple):
    """How a baseline differs from the one before it."""

    # Other settings on the same rows; those settings on recent rows, since the first have expired; a reference that a
    # person chose; the windows of an accepted fault; or another model.
    kind: Literal["settings", "expired", "reference", "accepted", "model"]
    unwatched: frozenset[str] = frozenset()  # the columns and segments that it no longer has


class WindowEvaluator:
    """Evaluates the windows of one baseline. Give them to `evaluate` in order, after `resume` or `take_over`."""

    def __init__(
        self, detector: Detector, policy: Policy, answers: Sequence[Answer] = (), names: IncidentNames | None = None
    ) -> None:
        self.detector = detector
        self._baseline, self._settings, self._calendar = detector.baseline, detector.settings, detector.calendar
        self._policy = policy
        self._answers = {answer.incident: answer for answer in answers}
        self._names = names or IncidentNames()

    @property
    def state(self) -> EvaluatorState:
        return self.detector.state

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
        self.detector.charts.tighten([measurement.charted for measurement in in_control])
        self.detector.resume(state, recent, forms)

    def take_over(
        self,
        state: EvaluatorState,
        last_window: Window,
        recent: list[WindowMeasurement],
        forms: Sequence[WindowForm],
        change: BaselineChange,
    ) -> None:
        """Carry on from the last window of the baseline before. What was wrong stays wrong.

        The state's recent normals, and any `recent` windows, must have been laid out for this baseline's series.
        """
        if change.kind == "reference":
            state, forms = EvaluatorState(state.incidents, state.silenced), []
        elif change.kind != "settings":
            gains = state.gains if change.kind == "expired" else GainEvidence()
            state = replace(state, recent_inputs=None, recent_labels=None, gains=gains)
        self.detector.resume(state, recent, forms)
        self._apply_answers(last_window.end)
        self._apply_latest_retrain(self._calendar.at(last_window.end))
        if change.kind == "model":
            self.detector.checks.health.change_model()
        tracker.end_unwatched(state.incidents, change.unwatched, last_window.start)
        tracker.carry_over(self._taken_in(state.incidents, change), last_window.start)

    def _taken_in(self, incidents: list[Incident], change: BaselineChange) -> list[Incident]:
        """The incidents whose drift is part of this baseline's reference."""
        if change.kind == "settings":
            return []
        if change.kind == "expired" and self._baseline.period:
            return [incident for incident in incidents if incident.start < self._baseline.period.end]
        return incidents

    def evaluate(self, measurement: WindowMeasurement) -> WindowResult:
        """Evaluate the next window, and move `state` on to it."""
        state, window, charts = self.state, measurement.window, self.detector.charts
        self._apply_answers(window.start)
        against_reference = charts.against_reference(measurement.charted)
        context = self.detector.update_incidents(measurement, against_reference, self._feedback_conditions(window))
        self._names.assign([incident for incident in state.incidents if incident.opened == window.start], window)
        self._apply_latest_retrain(window)
        state.gains.update(measurement.probe, state.incidents, self._settings)
        status, reason = self._status(measurement, context)

        has_alarms = any(result.alarms.any() for result in against_reference if result is not None)
        is_unusual = bool(self._settings.muted(window) or self._settings.holiday(window))
        in_control = not (has_alarms or is_unusual or state.open_incidents)
        if in_control:
            charts.tighten([measurement.charted])
        return WindowResult(
            status=status,
            reason=reason,
            in_control=in_control,
            decision=self._decide(window, status, reason),
            inputs=against_reference.inputs,
            labels=against_reference.labels,
            out_of_control=state.out_of_control,
            paging_columns=self._paging_columns(),
            is_textbook=self._settings.textbook,
        )

    def _paging_columns(self) -> set[str]:
        paging = [incident for incident in self.state.open_incidents if pages_now(incident, self._settings)]
        return {column for incident in paging for column in incident.columns}

    def _apply_answers(self, now: datetime) -> None:
        """Close the incidents that people answered before this window."""
        for incident in self.state.open_incidents:
            answer = self._answers.get(incident.name)
            if answer is not None and answer.window < now:
                self.detector.apply_answer(answer, incident)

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
        if not retrains:
            return
        latest = retrains[-1]
        self.state.seen_retrain = SeenRetrain(latest.window_start, latest.outcome)
        if latest.outcome in (*IN_FLIGHT, "failed"):
            return
        if latest.window_start >= self._baseline.first_start:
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
            label_baseline=self.detector.label_baseline,
        )
        charts = self.detector.charts.inputs
        if outcome.status == "ok" and charts.is_learning:
            return WindowStatus("ok", f"limits are wide: they rest on {charts.windows_learnt} windows so far")
        return outcome

    def _decide(self, window: Window, status: Status, reason: str | None) -> Decision:
        """Ask the policy, and mark the incident that it escalates, if any."""
        open_incidents = self.state.open_incidents
        decision = self._policy.decide(window, status, reason, open_incidents, self.state.gains)
        for incident in open_incidents:
            if decision.action == "escalate" and decision.incident == incident.name:
                incident.escalated = True
        return decision
