"""What a window's labels say, as of the run's clock. Restated whenever more arrive."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from driftloop.core.arrays import Ints
from driftloop.core.baseline import LabelBaseline
from driftloop.core.chunk import Chunk
from driftloop.core.grid import MAX_SEGMENTS
from driftloop.core.labels.arrivals import Arrivals
from driftloop.core.labels.evidence import Evidence, Witness
from driftloop.core.labels.tally import Tally
from driftloop.core.labels.target import Scored, Target
from driftloop.core.profile import Profile
from driftloop.core.reference import Reference
from driftloop.core.windows import Calendar, Window, from_micros, micros

_MICROS_AN_HOUR = 3.6e9
K = TypeVar("K")


@dataclass
class Outcomes:
    rows: int = 0
    labelled: int = 0
    realised: dict[str, Tally] = field(default_factory=dict)  # by segment
    estimated: dict[str, Tally] = field(default_factory=dict)
    labels: Profile | None = None
    evidence: dict[datetime, Evidence] = field(default_factory=dict)  # by the window in which it counts
    rival: dict[str, Tally] = field(default_factory=dict)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.labelled + other.labelled,
            _merged(self.realised, other.realised),
            _merged(self.estimated, other.estimated),
            self.labels.merge(other.labels) if self.labels and other.labels else self.labels or other.labels,
            _merged(self.evidence, other.evidence),
            _merged(self.rival, other.rival),
        )

    def slim(self) -> Self:
        """Enough to set limits by, in little memory."""
        realised = {segment: tally.for_storage() for segment, tally in self.realised.items()}
        return type(self)(self.rows, self.labelled, realised, labels=self.labels and self.labels.for_storage())


def _merged(first: dict[K, Any], second: dict[K, Any]) -> dict[K, Any]:
    return first | {key: first[key].merge(value) if key in first else value for key, value in second.items()}


class OutcomeReader:
    def __init__(
        self, target: Target, inputs: Reference, baseline: LabelBaseline | None, calendar: Calendar, span: Window,
        horizon: timedelta,
    ) -> None:  # fmt: skip
        """`span` runs from the first window's start to the clock."""
        self.target, self._inputs, self.baseline, self._horizon = target, inputs, baseline, horizon
        self.grid, self.estimates = inputs.grid, True
        self._clock, self._calendar = span.end, calendar
        self._hold = baseline.hold if baseline else timedelta(0)
        windows = calendar.cover(span.start, calendar.at(span.end + self._hold + calendar.size).end)
        self._edges = np.array([micros(span.start), *(micros(window.end) for window in windows)])

    @property
    def columns(self) -> list[str]:
        context = (
            [*self.baseline.forecast.features, *(cut.feature for cut in self.baseline.cuts)] if self.baseline else []
        )
        return list(dict.fromkeys([*self.target.columns, *self.grid.segment_levels, *context]))

    def cutoff(self, window: Window) -> datetime:
        """Labels that come after this do not count."""
        return min(self._clock, window.end + self._horizon)

    def scored(self, target: Target, chunk: Chunk) -> Scored:
        unfitted: list[str] | None = None if target.task == "regression" else []
        return Scored.of(target, chunk, self.baseline.forecast.classes if self.baseline else unfitted)

    def groups(self, chunk: Chunk, members: list[Ints]) -> dict[str, Ints]:
        """The rows of each segment and model version."""
        return dict(zip(self.grid.segments, [np.arange(len(chunk)), *members], strict=True)) | self._versions(chunk)

    def read(self, window: Window, chunk: Chunk) -> Outcomes:
        target, baseline, arrivals = self.target, self.baseline, Arrivals.of(chunk)
        scored, cutoff = self.scored(target, chunk), micros(self.cutoff(window))
        current = arrivals.valid(cutoff) & scored.known(scored.label)
        witness = Witness(self._inputs, baseline.forecast, baseline.cuts, chunk, scored) if baseline else None
        groups = self.groups(chunk, witness.members if witness else self.grid.members(chunk))

        def by_segment(tally: Callable[[Ints], Tally], chosen: Any) -> dict[str, Tally]:
            return (
                {segment: tally(rows[chosen[rows]]) for segment, rows in groups.items()} if target.has_outputs else {}
            )

        def realised(rows: Ints) -> Tally:
            return Tally.of(scored.take(rows), bool(target.positive))

        outcomes = Outcomes(int(arrivals.original.sum()), int(current.sum()), by_segment(realised, current))
        if target.rival:
            theirs = self.scored(target.rival, chunk).take(np.flatnonzero(current))
            outcomes.rival = {"": Tally.of(theirs, bool(target.positive))}
        if baseline is None or witness is None:
            return outcomes
        forecast, label_grid = baseline.forecast, baseline.reference.grid
        kept = [name for name in dict.fromkeys([target.label, *label_grid.segment_levels]) if name in chunk.names]
        outcomes.labels = Profile.of(label_grid, Chunk(chunk.table.select(kept).filter(pa.array(current))))
        expected = witness.expected
        if expected is not None and self.estimates:
            outcomes.estimated = by_segment(
                lambda rows: forecast.estimate(scored.take(rows), expected[rows]), arrivals.original
            )
        for index, rows in self._counted(window, arrivals, scored, cutoff).items():
            delay = (self._edges[index] - micros(window.start)) / _MICROS_AN_HOUR
            outcomes.evidence[from_micros(self._edges[index])] = witness.take(rows, arrivals.time, delay)
        return outcomes

    def _counted(self, window: Window, arrivals: Arrivals, scored: Scored, cutoff: int) -> dict[int, Ints]:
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
        if column is None or column in self.grid.segment_levels:
            return {}
        codes, names = chunk.levels(column)
        versions = sorted({name for name in names if name is not None})[:MAX_SEGMENTS]
        found = {name: np.flatnonzero(np.array([other == name for other in names])[codes]) for name in versions}
        return {f"{column}={name}": rows for name, rows in found.items() if len(rows)}
