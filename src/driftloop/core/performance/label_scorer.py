"""Scores a chunk's labelled rows, to declare the series that chart labels or to measure them."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats, Ints, moments
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Family, Series
from driftloop.core.data.windows import Window
from driftloop.core.performance.arrived_labels import DELAY, PREFIX, ArrivedLabels, fairness_gaps, thin_stream
from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.label_counts import LabelCounts
from driftloop.core.performance.label_totals import LabelTotals
from driftloop.core.performance.row_losses import RowLosses
from driftloop.core.performance.slices import FeatureSlices
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.outputs import fairness
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.target import LabelledOutputs

_MIN_ROWS_FOR_OWN_MOMENTS = 30  # a smaller segment of the reference takes the moments of all its rows
_SHARE_UNIT = 0.1  # the change in a share that counts as an effect of 1; also the unit of a score that never varied

# Row scores by what they show, named without a class's suffix. The rest cannot alarm, and serve the diagnosis.
_SHARES = ("arrived_share", "arrived_unseen_rate")
_OF_THE_LABEL = (*_SHARES, "arrived_rank_mean")
_FAMILIES: dict[str, Family] = {**dict.fromkeys(_OF_THE_LABEL, "label"), "residual": "label", "excess_loss": "loss"}
_ONLY_A_RISE_MATTERS = ("arrived_unseen_rate", "excess_loss")
_ALWAYS_STORED = (*_FAMILIES, "arrived_error", "expected_error")


class LabelScorer:
    """One chunk's row scores.

    `series` and `measure` go through the same scores, segments and slices in the same order, and
    `ArrivedLabels.metric_values` refuses totals that do not line up with the series.
    """

    def __init__(
        self,
        inputs: Reference,
        estimator: PerformanceEstimator,
        slices: list[FeatureSlices],
        chunk: Chunk,
        outputs: LabelledOutputs,
    ) -> None:
        self._schema, self._settings = inputs.schema, inputs.settings
        self._task = estimator.task
        self._slices = slices
        self._outputs = outputs
        self._binned = BinnedFeatures(inputs.schema, chunk)
        self._error_detectors = [detector.name for detector in inputs.settings.sequential if detector.column is None]
        self.segment_rows = inputs.schema.segment_rows(chunk)
        self.expectations = estimator.expectations(outputs, self._binned) if estimator.models else None
        scores = estimator.row_scores(outputs, self.expectations)
        self._score_names = list(scores.by_metric)
        self._scores = np.array(list(scores.by_metric.values()))  # by score and row
        self._comparison = scores.comparison
        self._losses = RowLosses(estimator, slices, chunk, self._binned, outputs, self.expectations)

    def series(self) -> list[Series]:
        """Declare every series of `ArrivedLabels`. The chunk must be a sample of the reference."""
        label, all_rows = self._task.target.label or "", np.arange(len(self._outputs))
        series = []
        for segment, rows in self._by_segment(all_rows).items():
            for name, scores in zip(self._score_names, self._scores, strict=True):
                has_enough = np.isfinite(scores[rows]).sum() >= _MIN_ROWS_FOR_OWN_MOMENTS
                series.append(_score_series(segment, label, name, scores[rows] if has_enough else scores))
        if self._comparison:
            for feature in self._slices:
                series += feature.series(label, self._binned, self._comparison)
        return series + self._summary_series(label, self._accumulators(self._by_segment(all_rows)))

    def measure(self, rows: Ints, times: Ints, delay_hours: float, logged: Window) -> ArrivedLabels:
        """The totals of these rows, whose labels all came this late. `times` has the time of every row in the chunk."""
        rows_by_segment = self._by_segment(rows)
        totals = []
        for segment_rows in rows_by_segment.values():
            scores = self._scores[:, segment_rows]
            totals.append((np.nansum(scores, axis=1), np.isfinite(scores).sum(axis=1)))
        if self._comparison:
            for feature in self._slices:
                totals.append(feature.totals(self._binned, self._comparison, rows))
        accumulators = self._accumulators(rows_by_segment)
        return ArrivedLabels(
            sums=np.concatenate([sums for sums, _ in totals], dtype=float),
            counts=np.concatenate([counts for _, counts in totals], dtype=float),
            delay_hours=delay_hours * len(rows),
            accumulators=accumulators,
            stream=self._error_stream(rows, times),
            by_window=[self._label_totals(logged, list(rows_by_segment.values()), accumulators[""])],
        )

    def _label_totals(self, logged: Window, segment_rows: list[Ints], accumulator: MetricAccumulator) -> LabelTotals:
        return LabelTotals(
            logged=logged,
            counts=LabelCounts.of(self._task, self._outputs, segment_rows),
            losses=self._losses.by_group(segment_rows),
            accumulator=accumulator,
            versions=self._losses.by_version(segment_rows),
        )

    def _summary_series(self, label: str, accumulators: dict[str, MetricAccumulator]) -> list[Series]:
        """The series that are not means of row scores."""
        series = [Series(segment="", column=label, metric=DELAY)]
        for metric in self._task.metrics(accumulators[""]):
            series.append(Series(segment="", column=label, metric=PREFIX + metric.name, store_on_alarm_only=True))
        for segment, gap in fairness_gaps(accumulators, self._task):
            series.append(fairness.series(segment, label, gap, self._settings.max_gap, PREFIX))
        return series + [Series(segment="", column=label, metric=name) for name in self._error_detectors]

    def _by_segment(self, rows: Ints) -> dict[str, Ints]:
        """Those of these rows that are in each segment, with all of them first."""
        wanted = np.zeros(len(self._outputs), bool)
        wanted[rows] = True
        in_segments = [members[wanted[members]] for members in self.segment_rows]
        return dict(zip(self._schema.segments, [rows, *in_segments], strict=True))

    def _accumulators(self, rows_by_segment: dict[str, Ints]) -> dict[str, MetricAccumulator]:
        """Of all the rows, and of each protected group."""
        if not self._task.target.has_outputs:
            return {"": MetricAccumulator()}
        accumulators = {"": self._task.accumulate(self._outputs.take(rows_by_segment[""]))}
        without_scores = replace(self._outputs, scores={})  # fairness gaps need only the predictions
        for segment in self._schema.segments_of(self._settings.groups):
            accumulators[segment] = self._task.accumulate(without_scores.take(rows_by_segment[segment]))
        return accumulators

    def _error_stream(self, rows: Ints, times: Ints) -> Ints:
        if self._comparison is None or not self._error_detectors:
            return np.empty(0, np.int64)
        excess_loss = self._comparison.excess_loss
        rows = rows[np.isfinite(excess_loss[rows])]
        # Ties in time are broken by loss, so that the stream does not depend on the order in which rows were read.
        rows = rows[np.lexsort((excess_loss[rows], times[rows]))]
        return self._task.error_codes(self._outputs, self._comparison)[thin_stream(rows)]


def _score_series(segment: str, label: str, name: str, scores: Floats) -> Series:
    """The series of one row score's mean, given the score in a sample of the reference."""
    kind = name.partition(":")[0]
    family = _FAMILIES.get(kind, "none" if segment else "advisory")
    center, sd, skew = moments(scores)
    series = Series(
        segment=segment,
        column=label,
        metric=name,
        family=family,
        center=center,
        side=1 if kind in _ONLY_A_RISE_MATTERS else 0,
        store_on_alarm_only=bool(segment) or kind not in _ALWAYS_STORED,
        about="label" if kind in _OF_THE_LABEL else "performance",
    )
    if kind in _SHARES:
        return structs.replace(series, noise="share", unit=_SHARE_UNIT)
    unit = {"label": sd, "loss": sd / 2}.get(family, 1.0)
    return structs.replace(series, sd=sd, skew=skew, unit=unit or _SHARE_UNIT)
