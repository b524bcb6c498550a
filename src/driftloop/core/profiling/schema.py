"""The bins and levels that a baseline freezes, so that every window is measured the same way."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.profiling.quantiles import QuantileSketch

Role = Literal["feature", "score", "prediction", "label", "version", "identifier"]

MAX_COLUMNS = 5_000
MAX_LEVELS = 1_000  # rarer levels share one bin
MAX_KNOWN_LEVELS = 100_000  # beyond this, a new level cannot be told from a rare one
MAX_SEGMENTS = 50  # for each segment column; the smallest are left out

# Bins beyond the reference's range end at these multiples of the distance from its median to its extreme.
FENCES = np.array([0.15, 0.3, 0.6, 1.0, 6.0])
_REACHES = np.append(0, FENCES)
OVERFLOW_BINS = len(FENCES) + 1  # bins on each side of the range
_FINE_LEVELS = np.r_[0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99]


@dataclass(frozen=True)
class Column:
    """Numeric bins are closed on the right. A categorical column has one bin a level, then rare and unseen."""

    name: str
    role: Role
    numeric: bool
    edges: Floats
    coarse: Ints  # the first bin of each wider bin that PSI and its kin use
    levels: list[str]  # most common first
    all_known: bool = True
    buckets: Floats = field(default_factory=lambda: np.empty(0))  # for reporting outputs; the outer two are open

    @property
    def width(self) -> int:
        return len(self.edges) + 1 if self.numeric else min(len(self.levels), MAX_LEVELS) + 2

    @cached_property
    def _bin_of_level(self) -> dict[str, int]:
        return {level: min(index, MAX_LEVELS) for index, level in enumerate(self.levels)}

    def bins_of(self, names: list[str | None]) -> Ints:
        """The bin of each level; one past the last for missing."""
        known, width = self._bin_of_level, self.width
        stranger = width - 1 if self.all_known else width - 2
        return np.array([width if name is None else known.get(name, stranger) for name in names])

    def bin_rows(self, chunk: Chunk) -> Ints:
        """The bin of each row; one past the last for what is missing or infinite."""
        if (cached := chunk.bins.get(self.name)) is None or cached[0] is not self:
            cached = chunk.bins[self.name] = self, self._bin_rows(chunk)
        return cached[1]

    def _bin_rows(self, chunk: Chunk) -> Ints:
        if not self.numeric:
            codes, names = chunk.levels(self.name)
            return self.bins_of(names)[codes]
        numbers = chunk.numbers(self.name)[0]
        # With so few edges, comparing with all of them beats a search, whose branches cannot be predicted.
        bins = (numbers > self.edges[:, None]).view(np.uint8).sum(0, np.uint8 if self.width < 256 else np.int64)
        return np.where(np.isfinite(numbers), bins.astype(np.int64), self.width)


def numeric_column(name: str, role: Role, sketch: QuantileSketch, bins: int) -> Column:
    if not sketch.count:
        return Column(
            name, role, True, np.zeros(2 * OVERFLOW_BINS), np.array([0, OVERFLOW_BINS, OVERFLOW_BINS + 1]), []
        )
    low, middle, high = sketch.values[0], sketch.at_rank(0.5), sketch.values[-1]
    wide = _cuts(sketch, np.arange(1, bins) / bins, bins)
    inner = np.union1d(wide, _cuts(sketch, _FINE_LEVELS, len(_FINE_LEVELS)))
    unit = (high - low) or abs(middle) or 1.0
    with np.errstate(over="ignore"):
        under = np.nextafter(low - (middle - low or unit) * _REACHES[::-1], -np.inf)
        over = high + (high - middle or unit) * _REACHES
    edges = np.concatenate([under, inner, over])
    coarse = np.array(
        [0, OVERFLOW_BINS, *(OVERFLOW_BINS + 1 + inner.searchsorted(wide)).tolist(), len(edges) + 1 - OVERFLOW_BINS]
    )
    if role == "score" and low >= 0 and high <= 1:
        buckets = np.arange(11) / 10
    else:
        buckets = np.r_[-np.inf, wide, np.inf] if role in ("score", "prediction") else np.empty(0)
    return Column(name, role, True, edges, coarse, [], buckets=buckets)


def _cuts(sketch: QuantileSketch, levels: Floats, bins: int) -> Floats:
    """Edges strictly inside the range: quantiles, or every value where there are few."""
    if len(sketch.values) <= bins:
        return sketch.values[:-1]
    cuts = sketch.at_rank(levels)
    if (repeated := cuts[1:] == cuts[:-1]).any():  # a value that fills several quantiles gets a bin to itself
        cuts = np.union1d(cuts, np.nextafter(cuts[1:][repeated], -np.inf))
    return cuts[(cuts >= sketch.values[0]) & (cuts < sketch.values[-1])]


def categorical_column(name: str, role: Role, counts: dict[str, int], all_known: bool = True) -> Column:
    levels = sorted(counts, key=lambda level: (-counts[level], level))
    return Column(name, role, False, np.empty(0), np.arange(min(len(levels), MAX_LEVELS) + 2), levels, all_known)


class ProfileSchema(msgspec.Struct, frozen=True, dict=True, rename={"derived_metrics": "row_means"}):
    """A profile's arrays have a row for each segment (all rows first) and lay the columns' bins end to end."""

    columns: list[Column]
    segment_levels: dict[str, list[str]]
    derived_metrics: list[DerivedMetric] = msgspec.field(default_factory=list)

    @property
    def sources(self) -> list[str]:
        """Every column that a profile reads."""
        return list(dict.fromkeys([*self.index, *(name for one in self.derived_metrics for name in one.inputs)]))

    def segments_of(self, columns: Iterable[str]) -> list[str]:
        return [f"{name}={level}" for name in columns for level in self.segment_levels.get(name, ())]

    @cached_property
    def segments(self) -> list[str]:
        return ["", *self.segments_of(self.segment_levels)]

    @cached_property
    def index(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def numeric(self) -> Bools:
        return np.array([column.numeric for column in self.columns], bool)

    @cached_property
    def offsets(self) -> Ints:
        return np.cumsum([0, *(column.width for column in self.columns)])

    @cached_property
    def owner(self) -> Ints:
        """The column of each bin."""
        return np.repeat(np.arange(len(self.columns)), np.diff(self.offsets))

    def bins(self, position: int) -> slice:
        return slice(self.offsets[position], self.offsets[position + 1])

    def total(self, per_bin: Array) -> Array:
        """Sum each column's bins."""
        return np.add.reduceat(per_bin, self.offsets[:-1], axis=-1)

    def members(self, chunk: Chunk) -> list[Ints]:
        """The rows of each segment after the first."""
        rows = []
        for name, levels in self.segment_levels.items():
            codes, names = chunk.levels(name)
            place = {level: index for index, level in enumerate(levels)}
            segment = np.array([place.get(level or "", -1) for level in names], np.int16)[codes]
            order = np.argsort(segment, kind="stable")
            rows += np.split(order, np.searchsorted(segment[order], np.arange(len(levels))))[1:]
        return rows
