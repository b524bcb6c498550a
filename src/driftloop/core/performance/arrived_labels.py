"""Labels charted by the window in which they are learnt, so each is used once and no alarm is ever restated."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats, Ints, moments, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Family, MetricValues, Series
from driftloop.core.performance.calibration_glm import BinnedFeatures
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.slices import FeatureSlices
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.outputs import fairness
from driftloop.core.tasks import metrics
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.target import LabelledOutputs, Target

DELAY = "label_delay_hours"
_STREAM_ROWS = 4_096
_FAMILIES: dict[str, Family] = {
    "arrived_share": "label",
    "arrived_rank_mean": "label",
    "arrived_unseen_rate": "label",
    "residual": "label",
    "excess_loss": "loss",
}


class ArrivedLabels(msgspec.Struct, frozen=True, rename={"accumulators": "tallies"}):
    sums: Floats  # of row scores, in the order of the series
    counts: Floats
    delay_hours: float  # summed over the rows
    accumulators: dict[str, MetricAccumulator]  # of all rows, and of each protected group
    stream: Ints  # for sequential detectors, in time order: twice the label plus the prediction

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.sums + other.sums,
            self.counts + other.counts,
            self.delay_hours + other.delay_hours,
            {
                segment: accumulator.merge(other.accumulators[segment])
                for segment, accumulator in self.accumulators.items()
            },
            _thin(np.concatenate([self.stream, other.stream])),
        )

    def same(self, other: Self) -> bool:
        """To rounding, which depends on the order in which rows came."""
        return np.array_equal(self.counts, other.counts) and np.allclose(self.sums, other.sums, rtol=1e-9, atol=1e-9)

    def for_storage(self) -> Self:
        return structs.replace(
            self,
            accumulators={segment: accumulator.for_storage() for segment, accumulator in self.accumulators.items()},
        )


class LabelScorer:
    """Some rows' scores, from which series are declared (for the reference) or evidence is taken (for any window)."""

    def __init__(
        self,
        reference: Reference,
        estimator: PerformanceEstimator,
        cuts: list[FeatureSlices],
        chunk: Chunk,
        scored: LabelledOutputs,
    ) -> None:
        self._reference, self._target, self._cuts, self._scored = reference, estimator.target, cuts, scored
        self._binned, self.members = BinnedFeatures(reference.schema, chunk), reference.schema.members(chunk)
        self.expected = estimator.expect(scored, self._binned) if estimator.heads else None
        self._scores = estimator.scores(scored, self.expected)
        self._matrix = np.array(list(self._scores.values()))
        residuals = [values for name, values in self._scores.items() if name.startswith("residual")]
        self._excess = self._scores.get("excess_loss", self._matrix[0])
        self._residual = residuals[0] if len(residuals) == 1 else self._excess

    def declare(self) -> Iterator[Series]:
        label, settings = self._target.label or "", self._reference.settings
        everyone = np.arange(self._matrix.shape[1])
        for segment, rows in zip(self._reference.schema.segments, [everyone, *self.members], strict=True):
            for name, every in self._scores.items():
                yield _series(segment, label, name, every[rows] if np.isfinite(every[rows]).sum() >= 30 else every)
        for cut in self._cuts:
            yield from cut.declare(label, self._binned, self._excess, self._residual)
        yield Series("", label, DELAY)
        accumulators = self._accumulators(everyone)
        yield from (
            Series("", label, f"arrived_{m.name}", store_on_alarm_only=True)
            for m in metrics.metrics(accumulators[""], self._target)
        )
        for segment, gap in _gaps(accumulators, self._target):
            yield fairness.series(segment, label, gap, settings.max_gap, "arrived_")
        yield from (Series("", label, one.name) for one in settings.sequential if one.column is None)

    def _within(self, rows: Ints) -> list[Ints]:
        counted = np.zeros(self._matrix.shape[1], bool)
        counted[rows] = True
        return [rows, *(member[counted[member]] for member in self.members)]

    def _accumulators(self, rows: Ints) -> dict[str, MetricAccumulator]:
        if not self._target.has_outputs:
            return {"": MetricAccumulator()}
        schema, binary = self._reference.schema, bool(self._target.positive)
        accumulators = {"": MetricAccumulator.of(self._scored.take(rows), binary)}
        if groups := schema.segments_of(self._reference.settings.groups):
            within, unscored = (
                dict(zip(schema.segments, self._within(rows), strict=True)),
                replace(self._scored, scores={}),
            )
            accumulators |= {
                segment: MetricAccumulator.of(unscored.take(within[segment]), binary) for segment in groups
            }
        return accumulators

    def take(self, rows: Ints, times: Ints, delay_hours: float) -> ArrivedLabels:
        parts = [self._matrix[:, chosen] for chosen in self._within(rows)]
        found = [(np.nansum(part, axis=1), np.isfinite(part).sum(1)) for part in parts]
        found += [cut.sums(self._binned, self._excess, self._residual, rows) for cut in self._cuts]
        sums, counts = (np.concatenate(side, dtype=float) for side in zip(*found, strict=True))
        return ArrivedLabels(sums, counts, delay_hours * len(rows), self._accumulators(rows), self._stream(rows, times))

    def _stream(self, rows: Ints, times: Ints) -> Ints:
        if self.expected is None or not any(one.column is None for one in self._reference.settings.sequential):
            return np.empty(0, np.int64)
        rows = rows[np.isfinite(self._excess[rows])]
        rows = _thin(rows[np.lexsort((self._excess[rows], times[rows]))])
        if self._target.positive:
            return np.asarray(2 * self._scored.label[rows] + self._scored.prediction[rows])
        # A regression errs when it misses by over twice what was expected.
        wrong = self._excess[rows] > 1 if self._scored.numeric else self._scores["arrived_error"][rows] > 0
        return wrong.astype(np.int64)


def _thin(ordered: Ints) -> Ints:
    return ordered[:: len(ordered) // (_STREAM_ROWS + 1) + 1]


def _series(segment: str, label: str, name: str, values: Floats) -> Series:
    (center, sd, skew), kind = moments(values), name.partition(":")[0]
    family = _FAMILIES.get(kind, "none" if segment else "advisory")
    store_on_alarm_only = bool(segment) or (family == "advisory" and not kind.endswith("_error"))
    about = "label" if family == "label" and kind != "residual" else "performance"
    if kind in ("arrived_share", "arrived_unseen_rate"):
        side = int(kind == "arrived_unseen_rate")
        return Series(
            segment,
            label,
            name,
            family,
            "share",
            center,
            unit=0.1,
            side=side,
            store_on_alarm_only=store_on_alarm_only,
            about=about,
        )
    unit = {"label": sd, "loss": sd / 2}.get(family, 1.0) or 0.1
    return Series(
        segment,
        label,
        name,
        family,
        "mean",
        center,
        sd,
        skew,
        unit,
        int(family == "loss"),
        store_on_alarm_only,
        about=about,
    )


def _gaps(accumulators: dict[str, MetricAccumulator], target: Target) -> Iterator[tuple[str, metrics.Metric]]:
    for segment in filter(None, accumulators):
        found = fairness.gaps(accumulators[segment], accumulators[""], target.positive or "")
        yield from ((segment, gap) for gap in found if gap.name != "equalised_odds")  # which is the worse of two others


def read(evidence: ArrivedLabels | None, target: Target, width: int) -> MetricValues:
    """In the order that `LabelScorer.declare` gives. Sequential detectors fill in their own."""
    parts = []
    if evidence is not None:
        values = [metric.value for metric in metrics.metrics(evidence.accumulators[""], target)]
        parts.append(MetricValues.of(ratio(evidence.sums, evidence.counts), evidence.counts))
        parts.append(
            MetricValues.of([float(ratio(evidence.delay_hours, evidence.counts[0])), *values], evidence.counts[0])
        )
        parts += [fairness.reading(gap) for _, gap in _gaps(evidence.accumulators, target)]
    return MetricValues.join(
        [*parts, MetricValues.of(np.full(width - sum(len(part.values) for part in parts), np.nan), 0)]
    )
