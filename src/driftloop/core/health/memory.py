"""The labels that arrived lately, kept by the day on which their rows were logged."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from math import ceil

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.windows import DAY, Calendar, Window
from driftloop.core.health.performance import with_class_sums
from driftloop.core.performance.label_totals import LabelTotals, merge_all, span_of
from driftloop.core.tasks.base import Task

_FORERUNNER_SHARE = 0.1  # of the labels that came for the window before
_WINDOWS_REMEMBERED = 28  # at a positive a day, it takes about this long to prove anything
_SHORT_WINDOWS_REMEMBERED = 7 * 24  # a later run reads them all again, so windows under a day get a week at most


def windows_remembered(calendar: Calendar) -> int:
    if calendar.size >= DAY:
        return _WINDOWS_REMEMBERED
    return min(_WINDOWS_REMEMBERED * ceil(DAY / calendar.size), _SHORT_WINDOWS_REMEMBERED)


def day_length(calendar: Calendar) -> timedelta:
    """How long a change lasts is counted in days. Where windows are longer than that, each counts as a day."""
    return max(calendar.size, DAY)


def day_of(calendar: Calendar, moment: datetime) -> datetime:
    """The start of the day that holds a moment."""
    return replace(calendar, size=day_length(calendar)).at(moment).start


def overlaps(span: Window, others: Iterable[Window]) -> bool:
    return any(span.start < other.end and other.start < span.end for other in others)


@dataclass(frozen=True)
class Batch:
    """The labels that arrived in one window, for the rows of one day."""

    task: Task
    day: datetime
    totals: LabelTotals

    @property
    def logged(self) -> Window:
        return self.totals.logged

    @property
    def has_outputs(self) -> bool:
        """Whether any of its rows has the model's output as well as a label."""
        return bool(self.totals.losses[:1].any())

    @cached_property
    def sums(self) -> Floats:
        """Of all its rows, as `Performance` reads them."""
        return with_class_sums(self.task, self.totals.losses[0], self.totals.accumulator)

    @cached_property
    def version_sums(self) -> dict[str, Floats]:
        versions = self.totals.versions
        return {name: with_class_sums(self.task, part.losses, part.accumulator) for name, part in versions.items()}


def batches_of(task: Task, calendar: Calendar, by_window: Iterable[LabelTotals]) -> list[Batch]:
    """A batch for each day, oldest first."""
    by_day = defaultdict(list)
    for totals in sorted(by_window, key=lambda totals: totals.logged):
        by_day[day_of(calendar, totals.logged.start)].append(totals)
    return [Batch(task, day, merge_all(parts)) for day, parts in by_day.items()]


class LabelMemory:
    """The batches of the last few windows. A later run rebuilds it from the stored arrivals."""

    def __init__(self, calendar: Calendar) -> None:
        self._calendar = calendar
        self._by_arrival: deque[list[Batch]] = deque(maxlen=windows_remembered(calendar))
        self.newest: list[Batch] = []  # those that arrived in the latest window
        self._held_back = 0

    def add_window(self, task: Task, by_window: Sequence[LabelTotals]) -> None:
        """Take in one window's arrivals. The first few labels of a later window's rows wait for the rest.

        Where labels are exactly a day late, that of a row logged at midnight comes a window before the others.
        """
        ordered = sorted(by_window, key=lambda totals: totals.logged)
        rows = [totals.counts.rows[0] for totals in ordered]
        self._held_back = int(len(rows) > 1 and rows[-1] < _FORERUNNER_SHARE * rows[-2])
        kept = len(ordered) - self._held_back
        self.newest = batches_of(task, self._calendar, ordered[:kept])
        self._by_arrival.append(self.newest + batches_of(task, self._calendar, ordered[kept:]))

    def add_empty_window(self) -> None:
        self.newest, self._held_back = [], 0
        self._by_arrival.append([])

    @property
    def batches(self) -> list[Batch]:
        """In the order of their arrival."""
        batches = [batch for batches in self._by_arrival for batch in batches]
        return batches[: len(batches) - self._held_back]


class Days:
    """Some batches, added up by day. Arrays have a row for each day, oldest first, and slicing takes some of them."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        by_day = defaultdict(list)
        for batch in batches:
            by_day[batch.day].append(batch)
        self.starts = sorted(by_day)
        self.by_day: list[list[Batch]] = [by_day[start] for start in self.starts]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, days: slice) -> "Days":
        return Days(batch for batches in self.by_day[days] for batch in batches)

    def since(self, moment: datetime) -> "Days":
        return Days(batch for batch in self.batches if batch.logged.end > moment)

    @property
    def batches(self) -> Sequence[Batch]:
        return [batch for batches in self.by_day for batch in batches]

    @property
    def label_count(self) -> float:
        return float(sum(batch.totals.counts.rows[0] for batch in self.batches))

    @property
    def versions(self) -> set[str]:
        return {version for batch in self.batches for version in batch.totals.versions}

    @cached_property
    def logged(self) -> Window:
        return span_of(batch.logged for batch in self.batches)

    @cached_property
    def sums(self) -> Floats:
        """Of all rows, as `Performance` reads them."""
        return np.array([sum(batch.sums for batch in batches) for batches in self.by_day])

    @cached_property
    def group_sums(self) -> Floats:
        """By day, group and `LossSum`."""
        return np.array([sum(batch.totals.losses.astype(float) for batch in batches) for batches in self.by_day])

    def totals(self) -> LabelTotals:
        return merge_all(batch.totals for batch in self.batches)

    @cached_property
    def pooled_sums(self) -> Floats:
        """Of all the rows as one batch. Its ROC AUC is the one that a reader would compute, but it is slow to get."""
        totals = self.totals()
        return with_class_sums(self.batches[0].task, totals.losses[0], totals.accumulator)
