"""A window's performance as of the run's clock, which is restated whenever more of its labels arrive."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Self, TypeVar

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, Ints
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import Calendar, Window, from_micros, micros
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.label_scorer import LabelScorer
from driftloop.core.performance.row_losses import version_rows
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import LabelledOutputs, Target

_MICROS_AN_HOUR = 3.6e9

Key = TypeVar("Key")
Totals = TypeVar("Totals", MetricAccumulator, ArrivedLabels)


@dataclass
class WindowPerformance:
    """What the labels and outputs of a window's rows add up to. Those of two chunks can be merged."""

    rows: int = 0
    labelled: int = 0
    realised: dict[str, MetricAccumulator] = field(default_factory=dict)  # by segment or model version
    estimated: dict[str, MetricAccumulator] = field(default_factory=dict)  # likewise, without labels
    labels: Profile | None = None  # of the label column
    # The window's labels, by the start of the window in which they are charted.
    arrivals: dict[datetime, ArrivedLabels] = field(default_factory=dict)
    baseline_model: dict[str, MetricAccumulator] = field(default_factory=dict)  # as `realised`, for all rows only

    def merge(self, other: Self) -> Self:
        labels = self.labels.merge(other.labels) if self.labels and other.labels else self.labels or other.labels
        return type(self)(
            rows=self.rows + other.rows,
            labelled=self.labelled + other.labelled,
            realised=_merge_by_key(self.realised, other.realised),
            estimated=_merge_by_key(self.estimated, other.estimated),
            labels=labels,
            arrivals=_merge_by_key(self.arrivals, other.arrivals),
            baseline_model=_merge_by_key(self.baseline_model, other.baseline_model),
        )

    def with_stored_arrivals(self) -> Self:
        """A copy whose arrivals are as they would come back from the store."""
        return replace(self, arrivals={start: arrived.for_storage() for start, arrived in self.arrivals.items()})

    def realised_only(self) -> Self:
        """A small copy, which has enough to learn how realised metrics vary between windows."""
        return type(self)(
            rows=self.rows,
            labelled=self.labelled,
            realised={segment: accumulator.for_storage() for segment, accumulator in self.realised.items()},
            labels=self.labels.for_storage() if self.labels else None,
        )


def _merge_by_key(first: dict[Key, Totals], second: dict[Key, Totals]) -> dict[Key, Totals]:
    merged = dict(first)
    for key, totals in second.items():
        merged[key] = merged[key].merge(totals) if key in merged else totals
    return merged


class PerformanceReader:
    """Measures the performance of chunks of the log, for one run.

    `span` is from the first window's start to the run's clock, and `horizon` is how long after a window's end its
    labels still count. Until there is a label baseline, only realised metrics are measured.
    """

    def __init__(
        self,
        target: Target,
        inputs: Reference,
        baseline: LabelBaseline | None,
        calendar: Calendar,
        span: Window,
        horizon: timedelta,
    ) -> None:
        self.target = target
        self.task = baseline.estimator.task if baseline else task_for(target)
        self.schema = inputs.schema
        self.baseline = baseline
        self.estimates = True  # whether to estimate performance too
        self._inputs = inputs
        self._window_size = calendar.size
        self._clock = span.end
        self._horizon = horizon
        self._hold = baseline.hold if baseline else timedelta(0)
        # The bounds of every window in which a label could be charted, in microseconds.
        last_window = calendar.at(span.end + self._hold + calendar.size)
        ends = [micros(window.end) for window in calendar.cover(span.start, last_window.end)]
        self._edges = np.array([micros(span.start), *ends])

    @property
    def columns(self) -> list[str]:
        """The columns of the log that `read` needs."""
        features = self.baseline.features if self.baseline else []
        return list(dict.fromkeys([*self.target.columns, *self.schema.segment_levels, *features]))

    def cutoff(self, window: Window) -> datetime:
        """The time after which this window's labels do not count."""
        return min(self._clock, window.end + self._horizon)

    def groups(self, chunk: Chunk, segment_rows: list[Ints]) -> dict[str, Ints]:
        """The rows of each segment and of each model version, given those of the schema's segments."""
        segments = dict(zip(self.schema.segments, [np.arange(len(chunk)), *segment_rows], strict=True))
        column = self.target.version
        return segments | {f"{column}={version}": rows for version, rows in version_rows(chunk, self.target).items()}

    def read(self, window: Window, chunk: Chunk) -> WindowPerformance:
        """Measure a chunk of this window's rows."""
        outputs, arrivals = self.task.read(chunk), Arrivals.of(chunk)
        labelled = arrivals.valid(micros(self.cutoff(window))) & outputs.has_label
        if self.baseline is None:
            groups = self.groups(chunk, self.schema.segment_rows(chunk))
            return self._realised(chunk, outputs, arrivals, labelled, groups)

        scorer = LabelScorer(self._inputs, self.baseline.estimator, self.baseline.slices, chunk, outputs)
        groups = self.groups(chunk, scorer.segment_rows)
        performance = self._realised(chunk, outputs, arrivals, labelled, groups)
        performance.labels = _profile_labels(self.baseline.reference.schema, chunk, labelled)
        if scorer.expectations is not None and self.estimates:
            performance.estimated = self._estimated(outputs, scorer.expectations, _only(groups, arrivals.original))
        for start, rows in self._rows_by_charted_window(window, arrivals, outputs.has_label).items():
            delay_hours = (start - micros(window.start)) / _MICROS_AN_HOUR
            performance.arrivals[from_micros(start)] = scorer.measure(rows, arrivals.time, delay_hours, window)
        return performance

    def _realised(
        self, chunk: Chunk, outputs: LabelledOutputs, arrivals: Arrivals, labelled: Bools, groups: dict[str, Ints]
    ) -> WindowPerformance:
        """The part that needs no label baseline."""
        performance = WindowPerformance(rows=int(arrivals.original.sum()), labelled=int(labelled.sum()))
        if self.target.has_outputs:
            for name, rows in _only(groups, labelled).items():
                performance.realised[name] = self.task.accumulate(outputs.take(rows))
        if baseline_task := self.task.baseline_model:
            baseline_outputs = baseline_task.read(chunk).take(np.flatnonzero(labelled))
            performance.baseline_model[""] = baseline_task.accumulate(baseline_outputs)
        return performance

    def _estimated(
        self, outputs: LabelledOutputs, expected: Floats, groups: dict[str, Ints]
    ) -> dict[str, MetricAccumulator]:
        return {
            name: self.task.accumulate_expected(outputs.take(rows), expected[rows]) for name, rows in groups.items()
        }

    def _rows_by_charted_window(self, window: Window, arrivals: Arrivals, has_label: Bools) -> dict[int, Ints]:
        """Labelled rows, by the start in microseconds of the window in which their label is charted.

        That is the window in which it first arrived, or in which the hold ended if that is later. Of several
        deliveries of a label, the one that counts is the one that stood at that window's end.
        """
        cutoff = micros(self.cutoff(window))
        first_arrived_in = np.searchsorted(self._edges, np.minimum(arrivals.first, cutoff)) - 1
        charted_in = np.maximum(first_arrived_in, self._end_of_hold(window))
        stands = arrivals.valid(np.minimum(self._edges[charted_in + 1], cutoff))
        rows = np.flatnonzero(stands & has_label)
        if not len(rows):
            return {}
        rows = rows[np.argsort(charted_in[rows], kind="stable")]
        indices, first_rows = np.unique(charted_in[rows], return_index=True)
        return dict(zip(self._edges[indices].tolist(), np.split(rows, first_rows[1:]), strict=True))

    def _end_of_hold(self, window: Window) -> int:
        """The index of the first window in which this one's labels may be charted."""
        if not self._hold:
            return int(np.searchsorted(self._edges, micros(window.start)))
        # Aim at that window's middle, so that a change of the clocks cannot tip it into a neighbour.
        middle = micros(window.start + self._hold + self._window_size / 2)
        last_window = len(self._edges) - 2
        return min(int(np.searchsorted(self._edges, middle)) - 1, last_window)


def _only(groups: dict[str, Ints], kept: Bools) -> dict[str, Ints]:
    """Each group's rows that the mask keeps."""
    return {name: rows[kept[rows]] for name, rows in groups.items()}


def _profile_labels(schema: ProfileSchema, chunk: Chunk, labelled: Bools) -> Profile:
    names = [name for name in dict.fromkeys([*schema.index, *schema.segment_levels]) if name in chunk.names]
    return Profile.of(schema, Chunk(chunk.table.select(names)).where(labelled))
