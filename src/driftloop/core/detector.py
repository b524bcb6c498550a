"""Finds what is wrong or has changed in each window, and keeps the incidents up to date with it."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from driftloop.core.alarms.monitor_charts import ChartResults, MonitorCharts
from driftloop.core.baseline import Baseline
from driftloop.core.checks import WindowChecks, health_window
from driftloop.core.data.conditions import Condition
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Calendar
from driftloop.core.evaluator_state import EvaluatorState
from driftloop.core.incidents import answers, recent_past, tracker
from driftloop.core.incidents.conditions import as_condition, as_finding
from driftloop.core.incidents.context import Departure, DiagnosisContext
from driftloop.core.incidents.findings import collect_findings
from driftloop.core.incidents.model import Answer, Finding, Incident
from driftloop.core.incidents.spoilt_rows import SpoiltRows, find_spoilt_rows
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.form import WindowForm


class Detector:
    """One baseline's checks and charts. Checks go first, so that nothing is concluded from rows that a fault spoilt."""

    def __init__(
        self,
        baseline: Baseline,
        labels: LabelBaseline | None,
        settings: AlarmSettings,
        calendar: Calendar,
        *,
        horizon: timedelta,
        influence: dict[str, float] | None = None,
        sensitive: Collection[str] = (),
    ) -> None:
        """`horizon` is how late labels may arrive. `influence` replaces the baseline's estimate of it."""
        self.state = EvaluatorState()
        self.baseline, self.label_baseline, self.settings, self.calendar = baseline, labels, settings, calendar
        self.charts = MonitorCharts(baseline, labels, settings, calendar)
        self.checks = WindowChecks(baseline, labels, settings, calendar, horizon, sensitive)
        self._horizon = horizon
        self._influence = influence or baseline.influence

    def resume(self, state: EvaluatorState, recent: list[WindowMeasurement], forms: Sequence[WindowForm]) -> None:
        """Carry on from a state. `recent` are this baseline's latest windows, and `forms` those that it names."""
        self.state, charts = state, self.charts
        charts.resume([measurement.charted for measurement in recent])
        if state.recent_inputs:
            charts.recent_inputs.normal = state.recent_inputs
        if state.recent_labels and charts.recent_labels:
            charts.recent_labels.normal = state.recent_labels
        self.checks.feeds.resume(state.feeds, forms)
        self.checks.health.resume(state.health, [health_window(measurement) for measurement in recent])

    def update_incidents(
        self, measurement: WindowMeasurement, against_reference: ChartResults, other_conditions: list[Condition]
    ) -> DiagnosisContext:
        """Check and chart the next window, which the reference's charts have had, and learn what is normal in it."""
        state, window = self.state, measurement.window
        reported = self._run_checks(measurement) + [as_finding(each, window.start) for each in other_conditions]
        raised = answers.without_silenced(reported, state.silenced)
        spoilt = self._spoilt_rows(raised)
        context = self._chart_recent_past(measurement, against_reference, spoilt)
        alarms = collect_findings(context)
        unanswered = answers.without_silenced(alarms, state.silenced)
        state.incidents = tracker.update_incidents(state.incidents, raised + unanswered, context, self._horizon)
        if measurement.rows:
            state.silenced = answers.still_silenced(state.silenced, reported + alarms)

        self.checks.learn(window, [as_condition(finding) for finding in raised])
        for side in recent_past.sides(self.charts, spoilt):
            if context.labels is not None or not side.of_labels:
                recent_past.update(side, state.incidents, alarms, window.start)
        state.feeds, state.health = self.checks.feeds.state, self.checks.health.state
        state.recent_inputs = self.charts.recent_inputs.normal
        state.recent_labels = self.charts.recent_labels.normal if self.charts.recent_labels else None
        return context

    def apply_answer(self, answer: Answer, incident: Incident) -> None:
        """Close an incident that a person has answered, and make normal what they accepted.

        A dismissed fault becomes normal too, since the feed's checks know no other way to pass over it.
        """
        active = incident.active_findings
        self.state.silenced += answers.apply_answer(answer, incident)
        normal = active if answer.resolution == "accepted" else [finding for finding in active if finding.fault]
        for finding in normal:
            if finding.is_condition:
                self.checks.accept(as_condition(finding))
        moved = find_spoilt_rows([finding for finding in normal if finding.fault], self.baseline, self._influence)
        for side in recent_past.sides(self.charts, self._spoilt_rows()):
            recent_past.accept(side, normal, moved.labels if side.of_labels else moved.inputs)
            recent_past.mark_reported(side, active)

    def _run_checks(self, measurement: WindowMeasurement) -> list[Finding]:
        """A finding for each condition that holds. The model is judged only on rows that no fault has spoilt."""
        now = measurement.window.start
        faults = [as_finding(each, now) for each in self.checks.faults(measurement, self.charts.expected_rows)]
        spoilt = self._spoilt_rows(answers.without_silenced(faults, self.state.silenced))
        unfit = [exclusion.rows for exclusion in spoilt.labels if exclusion.columns is None]
        return faults + [as_finding(condition, now) for condition in self.checks.of_labels(measurement, unfit)]

    def _spoilt_rows(self, new_findings: Sequence[Finding] = ()) -> SpoiltRows:
        unanswered = [each for each in self.state.incidents if each.resolution not in ("accepted", "dismissed")]
        faults = [fault for incident in unanswered for fault in incident.faults]
        faults += [finding for finding in new_findings if finding.fault]
        return find_spoilt_rows(faults, self.baseline, self._influence)

    def _chart_recent_past(
        self, measurement: WindowMeasurement, against_reference: ChartResults, spoilt: SpoiltRows
    ) -> DiagnosisContext:
        """Chart the window against the recent past, and gather all that diagnosis needs."""
        results, departures = [], []
        for side, reference in zip(recent_past.sides(self.charts, spoilt), against_reference, strict=False):
            if reference is not None:
                results.append(side.charts.evaluate(reference, side.spoilt))
                departures += [Departure(reference, position) for position in side.charts.departed(reference)]
        inputs, *labels = results
        return DiagnosisContext(
            window=measurement.window,
            calendar=self.calendar,
            baseline=self.baseline,
            influence=self._influence,
            inputs=inputs,
            labels=labels[0] if labels else None,
            load_profile=measurement.load_profile,
            describe_cost=self.checks.health.cost,
            departures=departures,
            settings=self.settings,
        )
