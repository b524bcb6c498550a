"""A window's performance as metric rows, which are restated as its labels arrive.

These rows can warn, but never alarm. Alarms on performance come from the charts of labels as they arrive.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.metric_rows import DISTANCES, NOT_COMPUTABLE, why_undefined
from driftloop.core.alarms.status import decide_status
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.results import MetricRow, finite_or_none
from driftloop.core.data.series import Series
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.window_performance import WindowPerformance
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.base import WindowData
from driftloop.core.statistics.outputs import fairness
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.metrics import NO_LABELS, Metric
from driftloop.core.tasks.target import Target

_ESTIMATED = "estimated_"
_NOT_ESTIMATED = ("calibration_error", "mean_error")
_WARNING_SIGMAS = 3
_ROUNDING_ERROR = 1e-12


class _SegmentMetric(NamedTuple):
    """One metric in one segment, with its p-value if it has one."""

    segment: str
    metric: Metric
    p_value: float = math.nan


class PerformanceRows:
    """Builds the rows of a window's performance, and sets them against the reference's."""

    def __init__(self, target: Target, inputs: Reference, baseline: LabelBaseline | None) -> None:
        """`baseline` is None until enough of the reference's labels have arrived."""
        self._target = target
        self._task = task_for(target)
        self._baseline = baseline
        self._groups = inputs.schema.segments_of(inputs.settings.groups)
        self._label_statistics = None
        self._significance_levels: dict[str, float] = {}
        if baseline:
            names = [*registry.UNIVARIATE, *(name for name in inputs.settings.checks if name in registry.OF_OUTPUTS)]
            fitted = statistic_set.fit(names, baseline.reference, Chunk.empty())
            self._label_statistics = statistic_set.StatisticSet(baseline.reference, fitted)
            self._significance_levels = {series.metric: series.alpha for series in self._label_statistics.series}

    def fit_expected(
        self, reference: WindowPerformance, windows: Iterable[WindowPerformance]
    ) -> dict[str, dict[str, tuple[float, float]]]:
        """By segment and metric, its value in the whole reference and its standard deviation between `windows`.

        That deviation leaves out each window's sampling noise, and includes the error of the reference's own value.
        """
        by_window = defaultdict(list)
        for performance in windows:
            for segment, metric, _ in self._metrics(performance):
                by_window[segment, metric.name].append(metric)
        expected: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
        for segment, metric, _ in self._metrics(reference):
            if _is_defined(metric) and not metric.name.startswith(_ESTIMATED):
                between = _variance_between_windows(by_window[segment, metric.name], center=metric.value)
                expected[segment][metric.name] = metric.value, math.sqrt(between + metric.standard_error**2)
        return dict(expected)

    def rows(self, performance: WindowPerformance, mature: bool) -> list[MetricRow]:
        """A row for each metric. A window is `mature` once the labels that it has are typical of all its labels."""
        metrics = list(self._metrics(performance))
        rows = [self._row(metric, mature) for metric in metrics]
        shifted_segments = {
            row.segment for row in rows if row.status == "warning" and row.metric.startswith(("share:", "rank_mean"))
        }
        for position, row in enumerate(rows):
            # A distance has no limits of its own. It warns if the label's level or shares do.
            if row.metric in DISTANCES and row.segment in shifted_segments:
                rows[position] = self._row(metrics[position], mature, label_shifted=True)
        return rows

    def _row(self, measured: _SegmentMetric, mature: bool, *, label_shifted: bool = False) -> MetricRow:
        """A metric's row, with limits three sigmas from its value in the reference."""
        segment, metric, p_value = measured
        center, sd_between_windows = self._expected(segment, metric.name.removeprefix(_ESTIMATED))
        margin = _WARNING_SIGMAS * math.hypot(sd_between_windows, metric.standard_error)
        is_outside_limits = abs(metric.value - center) > margin + _ROUNDING_ERROR
        is_significant = p_value < self._significance_levels.get(metric.name, 0)
        status, reason = decide_status(
            undefined=None if math.isfinite(metric.value) else metric.reason or NOT_COMPUTABLE,
            not_evaluated=self._why_not_evaluated(metric, mature),
            warning=is_outside_limits or is_significant or label_shifted,
        )
        return MetricRow(
            segment=segment,
            column_name=self._target.label or "",
            metric=metric.name,
            value=finite_or_none(metric.value),
            p_value=finite_or_none(p_value),
            standard_error=finite_or_none(metric.standard_error),
            center=finite_or_none(center),
            lower_limit=finite_or_none(center - margin),
            upper_limit=finite_or_none(center + margin),
            status=status,
            reason=reason,
        )

    def _expected(self, segment: str, name: str) -> tuple[float, float]:
        """What `fit_expected` gave for that segment, or for all rows if the reference lacked the segment."""
        by_segment = self._baseline.expected_metrics if self._baseline else {}
        by_name = by_segment.get(segment, by_segment.get("", {}))
        return by_name.get(name, (math.nan, math.nan))

    def _why_not_evaluated(self, metric: Metric, mature: bool) -> str | None:
        if self._baseline is None:
            return "too few of the reference's labels have arrived to judge this"
        if not mature and not metric.name.startswith(_ESTIMATED):
            return "early labels are not typical, and the rest are still to come"
        return None

    def _metrics(self, performance: WindowPerformance) -> Iterator[_SegmentMetric]:
        yield from self._realised(performance)
        yield from self._fairness_gaps(performance)
        yield from self._against_baseline_model(performance)
        yield from self._estimated(performance)
        yield from self._label_distribution(performance)

    def _realised(self, performance: WindowPerformance) -> Iterator[_SegmentMetric]:
        for segment, accumulator in performance.realised.items():
            for metric in self._task.metrics(accumulator):
                yield _SegmentMetric(segment, metric)

    def _fairness_gaps(self, performance: WindowPerformance) -> Iterator[_SegmentMetric]:
        realised = performance.realised
        for group in self._groups:
            if group in realised:
                for gap in fairness.gaps(realised[group], realised[""], self._target.positive or ""):
                    yield _SegmentMetric(group, gap)

    def _against_baseline_model(self, performance: WindowPerformance) -> Iterator[_SegmentMetric]:
        baseline_task = self._task.baseline_model
        if baseline_task is None or not performance.baseline_model:
            return
        ours = {metric.name: metric.value for metric in self._task.metrics(performance.realised[""])}
        for metric in baseline_task.metrics(performance.baseline_model[""]):
            yield _SegmentMetric("", metric._replace(name=f"baseline_{metric.name}"))
            if metric.name in ours:
                lead = ours[metric.name] - metric.value
                yield _SegmentMetric("", Metric(f"{metric.name}_over_baseline", lead, reason=metric.reason))

    def _estimated(self, performance: WindowPerformance) -> Iterator[_SegmentMetric]:
        for segment, accumulator in performance.estimated.items():
            for metric in self._task.metrics(accumulator):
                if metric.name not in _NOT_ESTIMATED:
                    reason = "no rows with the model's output" if metric.reason == NO_LABELS else metric.reason
                    yield _SegmentMetric(segment, metric._replace(name=_ESTIMATED + metric.name, reason=reason))

    def _label_distribution(self, performance: WindowPerformance) -> Iterator[_SegmentMetric]:
        """The label column's own statistics, such as its shares and PSI."""
        if self._label_statistics is None or performance.labels is None:
            return
        measured = self._label_statistics.measure(WindowData(performance.labels, Chunk.empty()))
        for position, series in enumerate(self._label_statistics.series):
            if series.metric == "missing_rate":
                if not series.segment:
                    unlabelled = 1 - performance.labelled / performance.rows if performance.rows else math.nan
                    yield _SegmentMetric("", Metric("missing_rate", unlabelled))
            elif series.column and not series.store_on_alarm_only:
                metric = _label_metric(series, measured.values[position], measured.sizes[position], performance)
                yield _SegmentMetric(series.segment, metric, measured.p_values[position])


def _label_metric(series: Series, value: float, size: float, performance: WindowPerformance) -> Metric:
    row_sd = math.sqrt(series.center * (1 - series.center)) if series.noise == "share" else series.sd
    reason = ""
    if math.isnan(value):
        reason = why_undefined(series, size) if performance.labelled else NO_LABELS
    return Metric(series.metric, value, row_sd / math.sqrt(max(size, 1)), reason)


def _is_defined(metric: Metric) -> bool:
    return math.isfinite(metric.value) and math.isfinite(metric.standard_error)


def _variance_between_windows(metrics: list[Metric], center: float) -> float:
    """The mean squared distance from the centre, less what sampling explains. It is never negative."""
    defined = [metric for metric in metrics if _is_defined(metric)]
    if len(defined) < 2:
        return 0.0
    values = np.array([metric.value for metric in defined])
    standard_errors = np.array([metric.standard_error for metric in defined])
    return max(float(np.mean((values - center) ** 2 - standard_errors**2)), 0.0)
