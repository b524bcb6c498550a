"""Totals of one window's labelled rows, by segment, slice and model version. The checks in `core.health` read them."""

from collections.abc import Iterable
from enum import IntEnum
from functools import reduce
from typing import Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats
from driftloop.core.data.windows import Window
from driftloop.core.performance.label_counts import LabelCounts
from driftloop.core.tasks.accumulator import MetricAccumulator


class LossSum(IntEnum):
    """The columns of an array of loss sums. Each is over the rows that have both a label and an output."""

    ROWS = 0
    LOSS = 1
    LOSS_SQUARED = 2
    EXPECTED_LOSS = 3  # what the estimator expects of these rows' inputs and outputs
    LABEL = 4  # as `Task.centred_label`
    LABEL_SQUARED = 5


class VersionTotals(msgspec.Struct, frozen=True):
    """The part of `LabelTotals` that one model version served."""

    losses: Floats  # by `LossSum`
    group_rows: Floats  # its rows in each group, which show what kind of rows it was given
    accumulator: MetricAccumulator

    def merge(self, other: Self) -> Self:
        accumulator = self.accumulator.merge(other.accumulator)
        return type(self)(self.losses + other.losses, self.group_rows + other.group_rows, accumulator)


class LabelTotals(msgspec.Struct, frozen=True):
    """Mergeable totals of some labelled rows.

    A group is all rows, a segment or a slice of a feature, in the order of `LabelBaseline.groups`.
    """

    logged: Window  # when the rows were logged, in whole windows
    counts: LabelCounts
    losses: Floats  # by group and `LossSum`; it has no groups where the model logs no outputs
    accumulator: MetricAccumulator  # of all the rows
    versions: dict[str, VersionTotals]

    def merge(self, other: Self) -> Self:
        versions = dict(self.versions)
        for name, totals in other.versions.items():
            versions[name] = versions[name].merge(totals) if name in versions else totals
        return type(self)(
            logged=span_of([self.logged, other.logged]),
            counts=self.counts.merge(other.counts),
            losses=np.add(self.losses, other.losses, dtype=float),
            accumulator=self.accumulator.merge(other.accumulator),
            versions=versions,
        )

    def for_storage(self) -> Self:
        """A copy with smaller sketches, and with the many slices' sums in single precision."""
        versions = {
            name: structs.replace(totals, accumulator=totals.accumulator.for_storage())
            for name, totals in self.versions.items()
        }
        with np.errstate(over="ignore"):
            losses = self.losses.astype(np.float32)
        return structs.replace(self, losses=losses, accumulator=self.accumulator.for_storage(), versions=versions)

    def outline(self) -> Self:
        """A small copy, which has enough to learn how the labels and the overall loss vary between windows."""
        return structs.replace(self, losses=self.losses[:1], accumulator=MetricAccumulator(), versions={})


def merge_all(totals: Iterable[LabelTotals]) -> LabelTotals:
    """There must be at least one."""
    return reduce(LabelTotals.merge, totals)


def span_of(windows: Iterable[Window]) -> Window:
    """From the earliest start to the latest end."""
    starts, ends = zip(*windows, strict=True)
    return Window(min(starts), max(ends))
