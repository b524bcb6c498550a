"""The labels that arrived in one window, whichever windows their rows are from.

Alarms chart labels by when they arrive, so that each is used once and no alarm is ever restated.
"""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.performance.label_totals import LabelTotals
from driftloop.core.statistics.outputs import fairness
from driftloop.core.statistics.registry import SEQUENTIAL
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.base import Task
from driftloop.core.tasks.metrics import Metric

DELAY = "label_delay_hours"
PREFIX = "arrived_"  # of a performance metric that is computed on the labels that arrived
_MAX_STREAM_ROWS = 4_096  # sequential detectors take one row at a time, in Python


class ArrivedLabels(msgspec.Struct, frozen=True, rename={"accumulators": "tallies"}):
    """Mergeable totals of some labelled rows. `LabelScorer` makes them, and declares the series that they measure.

    Those series are, in order: the means of row scores, the delay, the performance metrics, the fairness gaps, and
    the sequential detectors.
    """

    sums: Floats  # of each row score, in the order of its series
    counts: Floats  # of the rows in each sum; the first is of all rows
    delay_hours: float  # summed over the rows
    accumulators: dict[str, MetricAccumulator]  # by segment: all rows, and each protected group
    stream: Ints  # the rows' `Task.error_codes` in time order, if a sequential detector reads them
    # One for each window in which these rows were logged. An earlier release stored none.
    by_window: list[LabelTotals] = msgspec.field(default_factory=list)

    def merge(self, other: Self) -> Self:
        """The totals of both sets of rows. The other's come later in the stream."""
        if len(self.sums) != len(other.sums):
            raise ValueError(f"cannot merge arrived labels that have {len(self.sums)} and {len(other.sums)} sums")
        return type(self)(
            sums=self.sums + other.sums,
            counts=self.counts + other.counts,
            delay_hours=self.delay_hours + other.delay_hours,
            accumulators={name: ours.merge(other.accumulators[name]) for name, ours in self.accumulators.items()},
            stream=thin_stream(np.concatenate([self.stream, other.stream])),
            by_window=_merge_by_window(self.by_window, other.by_window),
        )

    def is_close_to(self, other: Self) -> bool:
        """Whether the totals are equal but for rounding, which depends on the order in which rows were read."""
        same_rows = np.array_equal(self.counts, other.counts) and self._version_rows() == other._version_rows()
        return same_rows and np.allclose(self.sums, other.sums, rtol=1e-9, atol=1e-9)

    def _version_rows(self) -> list[dict[str, float]]:
        return [{name: part.accumulator.rows for name, part in totals.versions.items()} for totals in self.by_window]

    def for_storage(self) -> Self:
        """A copy with smaller sketches."""
        accumulators = {name: accumulator.for_storage() for name, accumulator in self.accumulators.items()}
        by_window = [totals.for_storage() for totals in self.by_window]
        return structs.replace(self, accumulators=accumulators, by_window=by_window)

    def metric_values(self, task: Task, series: Sequence[Series]) -> MetricValues:
        """The value of each series. Those of sequential detectors are NaN, for the control charts to fill in.

        Raises ValueError if these are not the series that were measured.
        """
        metrics = task.metrics(self.accumulators[""])
        gaps = fairness_gaps(self.accumulators, task)
        named = [("", DELAY)]
        named += [("", PREFIX + metric.name) for metric in metrics]
        named += [(segment, PREFIX + gap.name) for segment, gap in gaps]
        self._check_layout(series, named)

        rows = self.counts[0]
        mean_delay = float(ratio(self.delay_hours, rows))
        detectors = len(series) - len(self.sums) - len(named)
        return MetricValues.join(
            [
                MetricValues.of(ratio(self.sums, self.counts), self.counts),
                MetricValues.of([mean_delay, *(metric.value for metric in metrics)], rows),
                *(fairness.metric_values(gap) for _, gap in gaps),
                MetricValues.of(np.full(detectors, np.nan), 0),
            ]
        )

    def _check_layout(self, series: Sequence[Series], named: list[tuple[str, str]]) -> None:
        """Values are matched to series by position, so one too many or too few would shift all that follow it."""
        after_sums = [(each.segment, each.metric) for each in series[len(self.sums) :] if each.metric not in SEQUENTIAL]
        if after_sums != named:
            raise ValueError(
                f"arrived labels do not match their {len(series)} series: after {len(self.sums)} sums "
                f"they measure {named}, where the series are {after_sums}"
            )


def _merge_by_window(first: list[LabelTotals], second: list[LabelTotals]) -> list[LabelTotals]:
    merged = {totals.logged: totals for totals in first}
    for totals in second:
        merged[totals.logged] = merged[totals.logged].merge(totals) if totals.logged in merged else totals
    return list(merged.values())


def fairness_gaps(accumulators: dict[str, MetricAccumulator], task: Task) -> list[tuple[str, Metric]]:
    """The gaps to chart, each with its group's segment. Equalised odds is only the worse of two others."""
    overall, positive = accumulators[""], task.target.positive or ""
    return [
        (segment, gap)
        for segment, group in accumulators.items()
        if segment
        for gap in fairness.gaps(group, overall, positive)
        if gap.name != "equalised_odds"
    ]


def thin_stream(stream: Ints) -> Ints:
    """Every nth item, with n just large enough to bound the length."""
    return stream[:: len(stream) // (_MAX_STREAM_ROWS + 1) + 1]
