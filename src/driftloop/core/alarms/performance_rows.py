"""A window's outcomes as metric rows. Their limits can warn; alarms come from the evidence charts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from driftloop.core.alarms.metric_rows import DISTANCES, undefined
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.results import MetricRow, Status, number
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.window_performance import WindowPerformance
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.base import WindowData
from driftloop.core.statistics.outputs import fairness
from driftloop.core.tasks import metrics
from driftloop.core.tasks.metrics import NO_LABELS, Metric
from driftloop.core.tasks.target import Target

_NOT_ESTIMATED = ("calibration_error", "mean_error")
_SIGMAS = 3


class PerformanceRows:
    def __init__(self, target: Target, inputs: Reference, baseline: LabelBaseline | None) -> None:
        self._target, self._baseline, self._statistics = target, baseline, None
        self._groups = inputs.schema.segments_of(inputs.settings.groups)
        if baseline:
            names = [*registry.UNIVARIATE, *(name for name in inputs.settings.checks if name in registry.OF_OUTPUTS)]
            self._statistics = statistic_set.StatisticSet(
                baseline.reference, statistic_set.fit(names, baseline.reference, Chunk.empty())
            )
        self._alphas = {one.metric: one.alpha for one in self._statistics.series} if self._statistics else {}

    def measures(self, outcomes: WindowPerformance) -> Iterator[tuple[str, Metric, float]]:
        """Each segment's metrics, with the p-value where there is one."""
        for segment, accumulator in outcomes.realised.items():
            yield from ((segment, metric, math.nan) for metric in metrics.metrics(accumulator, self._target))
        for segment in (segment for segment in self._groups if segment in outcomes.realised):
            gaps = fairness.gaps(outcomes.realised[segment], outcomes.realised[""], self._target.positive or "")
            yield from ((segment, gap, math.nan) for gap in gaps)
        if self._target.baseline_model and outcomes.baseline_model:
            ours = {metric.name: metric.value for metric in metrics.metrics(outcomes.realised[""], self._target)}
            for metric in metrics.metrics(outcomes.baseline_model[""], self._target.baseline_model):
                yield "", metric._replace(name=f"baseline_{metric.name}"), math.nan
                if metric.name in ours:
                    yield (
                        "",
                        Metric(f"{metric.name}_over_baseline", ours[metric.name] - metric.value, reason=metric.reason),
                        math.nan,
                    )
        for segment, accumulator in outcomes.estimated.items():
            for metric in metrics.metrics(accumulator, self._target):
                if metric.name not in _NOT_ESTIMATED:
                    reason = "no rows with the model's output" if metric.reason == NO_LABELS else metric.reason
                    yield segment, metric._replace(name=f"estimated_{metric.name}", reason=reason), math.nan
        if self._statistics is None or outcomes.labels is None:
            return
        metric_values = self._statistics.measure(WindowData(outcomes.labels, Chunk.empty()))
        for one, value, size, p_value in zip(
            self._statistics.series, metric_values.values, metric_values.sizes, metric_values.p_values, strict=True
        ):
            if one.column and not one.store_on_alarm_only and one.metric != "missing_rate":
                sd = math.sqrt(one.center * (1 - one.center)) if one.noise == "share" else one.sd
                reason = "" if value == value else undefined(one, size) if outcomes.labelled else NO_LABELS
                yield one.segment, Metric(one.metric, value, sd / math.sqrt(max(size, 1)), reason), p_value
            elif one.metric == "missing_rate" and not one.segment:
                missing = 1 - outcomes.labelled / outcomes.rows if outcomes.rows else math.nan
                yield "", Metric("missing_rate", missing), math.nan

    def fit_expected(
        self, whole: WindowPerformance, windows: Iterable[WindowPerformance]
    ) -> dict[str, dict[str, tuple[float, float]]]:
        """From the reference as a whole and window by window."""
        seen = defaultdict(list)
        for outcomes in windows:
            for segment, metric, _ in self.measures(outcomes):
                seen[segment, metric.name].append((metric.value, metric.standard_error))
        usual: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
        for segment, metric, _ in self.measures(whole):
            if math.isfinite(metric.value + metric.standard_error) and not metric.name.startswith("estimated_"):
                points = np.array(seen[segment, metric.name]).reshape(-1, 2)
                value, error = points[np.isfinite(points).all(1)].T
                between = np.mean((value - metric.value) ** 2 - error**2) if len(value) > 1 else 0
                usual[segment][metric.name] = metric.value, math.sqrt(max(between, 0) + metric.standard_error**2)
        return dict(usual)

    usual = fit_expected  # OLD-API

    def rows(self, outcomes: WindowPerformance, mature: bool) -> list[MetricRow]:
        rows = [self._row(segment, metric, p_value, mature) for segment, metric, p_value in self.measures(outcomes)]
        moved = {r.segment for r in rows if r.status == "warning" and r.metric.startswith(("share:", "rank_mean"))}
        return [
            row._replace(status="warning")
            if row.metric in DISTANCES and row.segment in moved and row.status == "ok"
            else row
            for row in rows
        ]

    def _row(self, segment: str, metric: Metric, p_value: float, mature: bool) -> MetricRow:
        realised = metric.name.removeprefix("estimated_")
        usual = self._baseline.usual if self._baseline else {}
        center, between = usual.get(segment, usual.get("", {})).get(realised, (math.nan, math.nan))
        reach = _SIGMAS * math.hypot(between, metric.standard_error)
        value, reason = number(metric.value), None
        status: Status = "not_evaluated"
        if value is None:
            reason = metric.reason or "too few values, or values too large"
        elif self._baseline is None:
            reason = "too few of the reference's labels have arrived to judge this"
        elif not mature and realised == metric.name:
            reason = "early labels are not typical, and the rest are still to come"
        else:
            status = (
                "warning" if abs(value - center) > reach + 1e-12 or p_value < self._alphas.get(metric.name, 0) else "ok"
            )
        limits = map(number, (p_value, metric.standard_error, center, center - reach, center + reach))
        return MetricRow(segment, self._target.label or "", metric.name, value, *limits, status, reason)  # type: ignore[call-arg,arg-type]
