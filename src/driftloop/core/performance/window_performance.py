"""What a window's labels say, as of the run's clock. Restated whenever more arrive."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrays import Ints
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import Calendar, Window, from_micros, micros
from driftloop.core.performance.arrived_labels import ArrivedLabels, LabelScorer
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import MAX_SEGMENTS
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import LabelEncoding, LabelledOutputs, Target

_MICROS_AN_HOUR = 3.6e9
K = TypeVar("K")


@dataclass
class WindowPerformance:
    rows: int = 0
    labelled: int = 0
    realised: dict[str, MetricAccumulator] = field(default_factory=dict)  # by segment
    estimated: dict[str, MetricAccumulator] = field(default_factory=dict)
    labels: Profile | None = None
    evidence: dict[datetime, ArrivedLabels] = field(default_factory=dict)  # by the window in which it counts
    baseline_model: dict[str, MetricAccumulator] = field(default_factory=dict)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.labelled + other.labelled,
            _merged(self.realised, other.realised),
            _merged(self.estimated, other.estimated),
            self.labels.merge(other.labels) if self.labels and other.labels else self.labels or other.labels,
            _merged(self.evidence, other.evidence),
            _merged(self.baseline_model, other.baseline_model),
        )

    def slim(self) -> Self:
        """Enough to set limits by, in little memory."""
        realised = {segment: accumulator.for_storage() for segment, accumulator in self.realised.items()}
        return type(self)(self.rows, self.labelled, realised, labels=self.labels and self.labels.for_storage())


def _merged(first: dict[K, Any], second: dict[K, Any]) -> dict[K, Any]:
    return first | {key: first[key].merge(value) if key in first else value for key, value in second.items()}


class PerformanceReader:
    def __init__(
        self, target: Target, inputs: Reference, baseline: LabelBaseline | None, calendar: Calendar, span: Window,
        horizon: timedelta,
    ) -> None:  # fmt: skip
        """`span` runs from the first window's start to the clock."""
        self.target, self._inputs, self.baseline, self._horizon = target, inputs, baseline, horizon
        self.schema, self.estimates = inputs.schema, True
        classes = baseline.estimator.classes if baseline else []
        self.task = task_for(target, numeric_label=classes is None).with_encoding(LabelEncoding(classes or []))
        self._clock, self._calendar = span.end, calendar
        self._hold = baseline.hold if baseline else timedelta(0)
        windows = calendar.cover(span.start, calendar.at(span.end + self._hold + calendar.size).end)
        self._edges = np.array([micros(span.start), *(micros(window.end) for window in windows)])

    @property
    def columns(self) -> list[str]:
        binned = (
            [*self.baseline.estimator.features, *(cut.feature for cut in self.baseline.cuts)] if self.baseline else []
        )
        return list(dict.fromkeys([*self.target.columns, *self.schema.segment_levels, *binned]))

    def cutoff(self, window: Window) -> datetime:
        """Labels that come after this do not count."""
        return min(self._clock, window.end + self._horizon)

    def scored(self, target: Target, chunk: Chunk) -> LabelledOutputs:
        unfitted: list[str] | None = None if target.task == "regression" else []
        return LabelledOutputs.of(target, chunk, self.baseline.estimator.classes if self.baseline else unfitted)

    def groups(self, chunk: Chunk, members: list[Ints]) -> dict[str, Ints]:
        """The rows of each segment and model version."""
        return dict(zip(self.schema.segments, [np.arange(len(chunk)), *members], strict=True)) | self._versions(chunk)

    def read(self, window: Window, chunk: Chunk) -> WindowPerformance:
        target, baseline, arrivals = self.target, self.baseline, Arrivals.of(chunk)
        scored, cutoff = self.scored(target, chunk), micros(self.cutoff(window))
        current = arrivals.valid(cutoff) & scored.known(scored.label)
        scorer = LabelScorer(self._inputs, baseline.estimator, baseline.cuts, chunk, scored) if baseline else None
        groups = self.groups(chunk, scorer.members if scorer else self.schema.members(chunk))

        def by_segment(accumulator: Callable[[Ints], MetricAccumulator], chosen: Any) -> dict[str, MetricAccumulator]:
            return (
                {segment: accumulator(rows[chosen[rows]]) for segment, rows in groups.items()}
                if target.has_outputs
                else {}
            )

        def realised(rows: Ints) -> MetricAccumulator:
            return MetricAccumulator.of(scored.take(rows), bool(target.positive))

        outcomes = WindowPerformance(int(arrivals.original.sum()), int(current.sum()), by_segment(realised, current))
        if target.baseline_model:
            theirs = self.scored(target.baseline_model, chunk).take(np.flatnonzero(current))
            outcomes.baseline_model = {"": MetricAccumulator.of(theirs, bool(target.positive))}
        if baseline is None or scorer is None:
            return outcomes
        estimator, label_schema = baseline.estimator, baseline.reference.schema
        kept = [name for name in dict.fromkeys([target.label, *label_schema.segment_levels]) if name in chunk.names]
        outcomes.labels = Profile.of(label_schema, Chunk(chunk.table.select(kept).filter(pa.array(current))))
        expected = scorer.expected
        if expected is not None and self.estimates:
            outcomes.estimated = by_segment(
                lambda rows: estimator.estimate(scored.take(rows), expected[rows]), arrivals.original
            )
        for index, rows in self._counted(window, arrivals, scored, cutoff).items():
            delay = (self._edges[index] - micros(window.start)) / _MICROS_AN_HOUR
            outcomes.evidence[from_micros(self._edges[index])] = scorer.take(rows, arrivals.time, delay)
        return outcomes

    def _counted(self, window: Window, arrivals: Arrivals, scored: LabelledOutputs, cutoff: int) -> dict[int, Ints]:
        """Rows by the window in which their label counts, taking the delivery that stands at that window's end."""
        earliest = int(np.searchsorted(self._edges, micros(window.start)))
        if self._hold:
            due = micros(window.start + self._hold + self._calendar.size / 2)
            earliest = min(int(np.searchsorted(self._edges, due)) - 1, len(self._edges) - 2)
        index = np.maximum(np.searchsorted(self._edges, np.minimum(arrivals.first, cutoff)) - 1, earliest)
        rows = np.flatnonzero(arrivals.valid(np.minimum(self._edges[index + 1], cutoff)) & scored.known(scored.label))
        rows = rows[np.argsort(index[rows], kind="stable")]
        indices, starts = np.unique(index[rows], return_index=True)
        return dict(zip(indices.tolist(), np.split(rows, starts[1:]), strict=False))

    def _versions(self, chunk: Chunk) -> dict[str, Ints]:
        """Model versions come and go, so they are not frozen with the other segments."""
        column = self.target.version
        if column is None or column in self.schema.segment_levels:
            return {}
        codes, names = chunk.levels(column)
        versions = sorted({name for name in names if name is not None})[:MAX_SEGMENTS]
        found = {name: np.flatnonzero(np.array([other == name for other in names])[codes]) for name in versions}
        return {f"{column}={name}": rows for name, rows in found.items() if len(rows)}
