"""What the incident rules may ask about an incident."""

import math
from functools import cached_property

from driftloop.core.data.settings import Action
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import About, Finding, Incident
from driftloop.core.profiling.columns.numeric import NumericColumn


class IncidentEvidence:
    """An incident as it stands in one window. Each answer is worked out only if a rule asks for it."""

    def __init__(self, incident: Incident, context: DiagnosisContext) -> None:
        self.incident = incident
        self.context = context
        self.findings = incident.findings
        self.topics: set[About] = {finding.about for finding in incident.findings}

    def findings_about(self, *topics: About) -> list[Finding]:
        return [finding for finding in self.findings if finding.about in topics]

    @cached_property
    def loss_alarms(self) -> list[Finding]:
        """The findings that are themselves a rise in loss, or a fall in the business metric."""
        return [finding for finding in self.findings_about("performance", "business") if finding.family != "label"]

    @cached_property
    def losses(self) -> list[Finding]:
        """The findings that show harm. Once the labels show the model to be degraded, every finding on them does."""
        return self.findings_about("performance", "business", "label") if self.incident.degraded else self.loss_alarms

    @property
    def is_harm_ongoing(self) -> bool:
        return any(finding.active for finding in self.losses)

    @property
    def action_for_harm(self) -> Action:
        """Retrain for proven harm, wait for a second window where it is marginal, and otherwise investigate."""
        if any(finding.active and _is_proven(finding) for finding in self.losses):
            return "retrain"
        return "wait" if self.is_harm_ongoing else "investigate"

    @property
    def has_collapsed(self) -> bool:
        """Is the error far above what the inputs would give, or far above the reference's?"""
        errors = self.incident.errors
        if errors is None:
            return False
        return errors.realised > thresholds.COLLAPSE_RATIO * min(errors.expected, errors.reference)

    @cached_property
    def suddenly_moved_features(self) -> set[str]:
        """The features that moved far at the incident's start."""
        latest_onset = self.incident.start + thresholds.SUDDEN_WINDOWS * self.context.calendar.size
        return {
            finding.column
            for finding in self.findings
            if finding.is_feature_shift and finding.peak >= thresholds.LARGE_EFFECT and finding.since <= latest_onset
        }

    @property
    def is_broad_change(self) -> bool:
        return self.context.is_broad_change(len(self.suddenly_moved_features))

    @property
    def features_drive_output(self) -> bool:
        """Has the model's output moved since the incident began, along with a feature that could move it that far?

        The output's own alarm may belong to an older incident.
        """
        context = self.context
        output_effects = [
            context.inputs.mean_effect(("", column.name, "rank_mean"), self.incident.start)
            for _, column in context.schema.columns_of(NumericColumn)
            if column.role in ("score", "prediction")
        ]
        if not any(abs(effect) >= context.min_effect for effect in output_effects):
            return False
        return any(
            finding.peak * context.influence.get(finding.column, 0) >= context.min_effect
            for finding in self.findings
            if finding.is_feature_shift
        )

    @property
    def is_output_charted(self) -> bool:
        """Could a move in the model's output have been seen in this window?"""
        target, inputs = self.context.baseline.target, self.context.inputs
        outputs = set(target.scores.values()) if target.scores else {target.prediction}
        return any(
            series.family in ("location", "share") and series.column in outputs and math.isfinite(z)
            for series, z in zip(inputs.series, inputs.z[-1], strict=True)
        )

    @property
    def have_labels_arrived(self) -> bool:
        """Have any labels been charted for the rows since the incident began?"""
        context = self.context
        due = self.incident.start + context.label_delay
        if context.labels is None or due > context.window.start:
            return False
        return not math.isnan(context.labels.z_of_mean(context.label_key("excess_loss"), due))


def _is_proven(finding: Finding) -> bool:
    windows_out_of_control = finding.windows - finding.recovery_windows
    return windows_out_of_control > 1 or finding.effect > thresholds.PROVEN_LOSS_SIGMAS * finding.sigma
