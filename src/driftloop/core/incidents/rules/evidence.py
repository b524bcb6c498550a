"""What the incident rules may ask about an incident."""

from functools import cached_property

import numpy as np

from driftloop.core.data.arrays import nanmean
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import About, Finding, Incident


class IncidentEvidence:
    """An incident as it stands in one window. Each answer is worked out only if a rule asks for it."""

    def __init__(self, incident: Incident, context: DiagnosisContext) -> None:
        self.incident = incident
        self.context = context
        self.findings = incident.findings
        self.topics: set[About] = {finding.about for finding in incident.findings}

    def findings_about(self, *topics: About) -> list[Finding]:
        return [finding for finding in self.findings if finding.about in topics]

    @property
    def has_new_class(self) -> bool:
        return any(finding.metric == "arrived_unseen_rate" for finding in self.findings)

    @property
    def has_soon_passed(self) -> bool:
        """Were the labels back to normal within the few windows that a storm lasts?"""
        return not any(
            finding.out_of_control or finding.windows - finding.recovery_windows >= thresholds.LASTING_WINDOWS
            for finding in self.findings_about("label", "performance", "business")
        )

    @cached_property
    def suddenly_moved_features(self) -> set[str]:
        """The features that moved far at the incident's start."""
        latest_onset = self.incident.start + thresholds.SUDDEN_WINDOWS * self.context.calendar.size
        return {
            finding.column
            for finding in self.findings
            if finding.is_feature_shift
            and finding.is_step
            and finding.peak >= thresholds.LARGE_EFFECT
            and finding.since <= latest_onset
        }

    @property
    def is_broad_change(self) -> bool:
        return self.context.is_broad_change(len(self.suddenly_moved_features))

    @cached_property
    def output_effect(self) -> float:
        """How far the model's output stood from its recent normal during the incident. NaN if that is not known."""
        target, inputs = self.context.baseline.target, self.context.inputs
        outputs = set(target.scores.values()) if target.scores else {target.prediction}
        positions = [
            position
            for position, series in enumerate(inputs.series)
            if series.column in outputs and series.family in ("location", "share") and not series.segment
        ]
        rows = slice(inputs.first_row_from(self.incident.start), inputs.first_row_from(self.incident.last_off) + 1)
        effects = np.abs(nanmean(inputs.effect[rows][:, positions]))
        return float(np.fmax.reduce(effects, initial=np.nan))

    @property
    def features_drive_output(self) -> bool:
        """Has the model's output moved, along with a feature that could move it that far?

        The output's own alarm may belong to an older incident. Once its charts have taken the change for normal, they
        no longer show it, so the answer stands once it has been given.
        """
        context = self.context
        if self.incident.kind == "prediction":
            return True
        return self.output_effect >= context.min_effect and any(
            finding.peak * context.influence.get(finding.column, 0) >= context.min_effect
            for finding in self.findings
            if finding.is_feature_shift
        )
