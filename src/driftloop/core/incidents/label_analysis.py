"""What an incident's labels show: which part of the data moved."""

import math
from dataclasses import dataclass
from datetime import datetime

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Cause, Incident


@dataclass(frozen=True)
class _LabelCharts:
    """The label's series over all rows, averaged from one time on. A metric that is not charted gives NaN."""

    result: ChartResult
    column: str
    since: datetime

    def z(self, metric: str) -> float:
        return self.result.z_of_mean(("", self.column, metric), self.since)

    def effect(self, metric: str) -> float:
        return self.result.mean_effect(("", self.column, metric), self.since)

    def change(self, metric: str) -> float:
        """The mean shift, in the metric's own unit."""
        position = self.result.index.get(("", self.column, metric))
        return math.nan if position is None else self.effect(metric) * self.result.unit[position]


def analyse_labels(incident: Incident, context: DiagnosisContext) -> None:
    """Update the incident's `cause`, if any of its findings on labels is out of control."""
    active = [finding for finding in incident.active_findings if finding.from_labels]
    if context.labels is None or not any(finding.out_of_control for finding in active):
        return
    since = min(finding.since for finding in active)
    incident.cause = _likeliest_cause(_LabelCharts(context.labels, context.baseline.target.label or "", since))


def _likeliest_cause(charts: _LabelCharts) -> Cause:
    """Each cause leaves one quantity unchanged, so the likeliest is the one whose quantity moved least.

    - If the label mix moved, the model's output given the label stays as it was.
    - If the inputs moved, the residual (the label less what the model leads one to expect) stays as it was.
    - If the relation between them moved, the label mix that the model expects stays as it was.
    """
    mix = _most_moved_mix_metric(charts)
    _, colon, level = mix.partition(":")
    residual_change = charts.change(f"residual{colon}{level}")
    if math.isnan(residual_change):
        return "label"  # there is no model, so the mix is all that labels can show
    mix_moved = (
        abs(charts.z(mix)) > thresholds.LABELS_MIN_Z and abs(charts.effect(mix)) > thresholds.LABEL_MIX_MIN_EFFECT
    )
    if not mix_moved or _loss_exceeds_label_mix(charts):
        return "concept"
    misfit: dict[Cause, float] = {
        "label": abs(charts.change(f"output_given_label{colon}{level}")),
        "inputs": abs(residual_change),
        "concept": abs(charts.change(mix) - residual_change),
    }
    return min(misfit, key=lambda cause: misfit[cause])


def _most_moved_mix_metric(charts: _LabelCharts) -> str:
    """The class's share, or for a numeric label the summary of its ranks, that has moved most."""
    metrics = [
        series.metric
        for series in charts.result.series
        if not series.segment and series.metric.startswith(("arrived_share", "arrived_rank"))
    ]
    return max(metrics, key=lambda metric: abs(charts.z(metric)))


def _loss_exceeds_label_mix(charts: _LabelCharts) -> bool:
    """Does much of the excess loss remain once the new mix of labels is allowed for?"""
    is_significant = charts.z("excess_given_label") > thresholds.LABELS_MIN_Z
    needed = thresholds.UNEXPLAINED_LOSS_SHARE * charts.change("excess_loss")
    return is_significant and charts.change("excess_given_label") > needed
