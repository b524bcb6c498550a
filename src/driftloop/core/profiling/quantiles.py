"""A numeric column's distribution in bounded space, for quantiles, KS, Wasserstein and ROC AUC.

A grid frozen with the baseline cannot give the median of values that have left its range, so each
window carries this as well. Up to `SIZE` values it is exact. Beyond, runs of neighbouring values
become one point at their mean: narrow runs in the tails, and never across a heavy tie.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Array, Bools, Floats, Ints

SIZE = 2048


@dataclass(frozen=True)
class QuantileSketch:
    values: Floats
    weights: Ints
    exact: Bools  # every row of the point has exactly its value

    @classmethod
    def of(cls, values: Floats) -> Self:
        return cls.of_sorted(np.sort(values[np.isfinite(values)]))

    @classmethod
    def of_sorted(cls, ordered: Floats) -> Self:
        count = len(ordered)
        if count <= SIZE:
            cuts = _run_starts(ordered)
            return cls(ordered[cuts], _gaps(cuts, count), np.ones(len(cuts), bool))
        marks = ordered[_ranks(count, SIZE)]
        marks = marks[_run_starts(marks)]
        cuts = np.searchsorted(ordered, marks)
        tied = marks[ordered[np.minimum(cuts + max(count // SIZE // 2, 1), count - 1)] == marks]
        if len(tied):
            ends = np.searchsorted(ordered, tied, "right")
            cuts = _union(cuts, ends[ends < count])
        weights = _gaps(cuts, count)
        low, high = ordered[cuts], ordered[cuts + weights - 1]
        with np.errstate(over="ignore"):
            return cls(np.clip(np.add.reduceat(ordered, cuts) / weights, low, high), weights, low == high)

    @classmethod
    def weighted(cls, ordered: Floats, weights: Floats) -> Self:
        """Of sorted values that each count for a fraction of a row."""
        whole = np.round(weights * 1e6).astype(np.int64)
        kept = whole > 0
        points = cls(ordered[kept], whole[kept], np.ones(kept.sum(), bool))
        return points._pool(_run_starts(points.values)).thin(SIZE) if kept.any() else points

    def merge(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")
        joined = type(self)(
            values[order],
            np.concatenate([self.weights, other.weights])[order],
            np.concatenate([self.exact, other.exact])[order],
        )
        joined = joined._pool(_run_starts(joined.values))
        return joined.thin(2 * SIZE) if len(joined.values) > 4 * SIZE else joined

    def thin(self, size: int) -> Self:
        if len(self.values) <= size:
            return self
        cuts = np.searchsorted(self._upto, _ranks(self.count, size), "right")
        after_heavy = np.flatnonzero(self.weights[:-1] > self.count // size) + 1
        return self._pool(_union(cuts, after_heavy))

    def coarse(self, size: int = 256) -> Self:
        """For storage: fewer points, and no more digits than their spacing can use."""
        thin = self.thin(size)
        if thin.exact.all():
            return thin
        gaps = np.diff(thin.values)
        step = np.exp2(np.floor(np.log2(np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1])))) - 8)
        with np.errstate(all="ignore"):
            rounded = np.round(thin.values / step) * step
        return type(self)(np.where(thin.exact | ~np.isfinite(rounded), thin.values, rounded), thin.weights, thin.exact)

    def _pool(self, cuts: Ints) -> Self:
        weights = np.add.reduceat(self.weights, cuts)
        low, high = self.values[cuts], self.values[cuts + _gaps(cuts, len(self.values)) - 1]
        with np.errstate(over="ignore"):
            means = np.clip(np.add.reduceat(self.values * self.weights, cuts) / weights, low, high)
        return type(self)(means, weights, np.logical_and.reduceat(self.exact, cuts) & (low == high))

    @cached_property
    def _upto(self) -> Ints:
        return np.cumsum(self.weights)

    @cached_property
    def count(self) -> int:
        return int(self.weights.sum())

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """The distribution function just below and at each point. A pooled point sits mid-way through its run."""
        half = np.where(self.exact, 0, self.weights / 2)
        return (self._upto - self.weights + half) / self.count, (self._upto - half) / self.count

    def cdf(self, at: Floats) -> tuple[Floats, Floats]:
        """The shares of rows below, and at or below, each value."""
        below, upto = self._steps
        last = len(self.values) - 1
        index = np.searchsorted(self.values, at, "right") - 1
        left = np.maximum(index, 0)
        right = np.minimum(left + 1, last)
        with np.errstate(all="ignore"):
            along = (at - self.values[left]) / (self.values[right] - self.values[left])
            inside = upto[left] + along * (below[right] - upto[left])
        through = np.where(index < 0, 0, np.where(index == last, 1, inside))
        return np.where(self.values[left] == at, below[left], through), through

    def quantile(self, levels: ArrayLike) -> Floats:
        """As `numpy.quantile`."""
        if not self.count:
            return np.full(np.shape(levels), np.nan)
        wanted = np.asarray(levels) * (self.count - 1)
        at = self._upto.searchsorted(wanted, "right")
        weight, last = self.weights[at], self._upto[at] - 1
        # A pooled point stands at the middle of its run, and an exact one all along it.
        inset = ~self.exact[at] * (weight - 1) / 2
        nearest = np.minimum(np.maximum(wanted, last - weight + 1 + inset), last - inset)
        other = np.minimum(np.maximum(at + np.sign(wanted - nearest).astype(int), 0), len(self.values) - 1)
        along = np.abs(wanted - nearest) / (inset + 1 + ~self.exact[other] * (self.weights[other] - 1) / 2)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(self.values[at] + along * (self.values[other] - self.values[at]))

    def at_rank(self, levels: ArrayLike) -> Floats:
        """The point that holds each quantile, without interpolating."""
        return self.values[np.searchsorted(self._upto, np.asarray(levels) * self.count - 1e-9)]

    def mode(self) -> tuple[float, int]:
        """The most repeated value, and how many rows have it."""
        repeats = np.where(self.exact, self.weights, 1)
        top = int(np.argmax(repeats))
        return float(self.values[top]), int(repeats[top])

    def ks(self, other: Self) -> float:
        below, upto = self._steps
        other_below, other_upto = other.cdf(self.values)
        return float(max(np.abs(below - other_below).max(), np.abs(upto - other_upto).max()))

    def wasserstein(self, other: Self) -> float:
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")
        gap = np.cumsum(np.concatenate([self.weights / self.count, -other.weights / other.count])[order])
        return float(np.abs(gap[:-1]) @ np.diff(values[order]))

    def exceeds(self, other: Self) -> float:
        """The chance that a row of this is above a row of the other, ties counting half: ROC AUC."""
        below, upto = other.cdf(self.values)
        return float((below + upto) @ self.weights / (2 * self.count))


EMPTY = QuantileSketch(np.empty(0), np.empty(0, np.int64), np.empty(0, bool))


def _run_starts(ordered: Array) -> Ints:
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return np.flatnonzero(starts)


def _gaps(cuts: Ints, end: int) -> Ints:
    gaps = np.empty_like(cuts)
    np.subtract(cuts[1:], cuts[:-1], out=gaps[:-1])
    gaps[-1:] = end - cuts[-1:]
    return gaps


def _union(first: Ints, second: Ints) -> Ints:
    """As `numpy.union1d`, which hashes and is many times slower on sorted input."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    return both[_run_starts(both)]


@lru_cache(maxsize=8)
def _ranks(count: int, size: int) -> Ints:
    """Where runs begin: evenly spaced, and ever closer towards both ends, where a few rows can carry a distance."""
    tail = (max(4 * count / size, 1) ** (np.arange(size // 32) / (size // 32))).astype(np.int64)
    steps = np.arange(size)
    even = steps * (count // size) + steps * (count % size) // size  # in two parts, lest it overflow
    return np.sort(np.concatenate([tail, even, count - tail[::-1]]), kind="stable")
