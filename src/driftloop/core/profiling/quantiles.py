"""A numeric column's distribution in bounded space, for quantiles, KS, Wasserstein and ROC AUC."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk

SIZE = 2048  # points; ranks are then right to about one part in this many
_STORED_SIZE = 256
_STORED_BITS = 8  # of the gap to its nearest neighbour, to which a stored point is rounded
_WEIGHT_SCALE = 1e6  # weights are whole numbers, so fractions of a row are counted in millionths
_RANK_ROUNDING = 1e-9
_TAIL_FRACTION = 32  # each tail gets `size` over this many extra points


@dataclass(frozen=True)
class QuantileSketch:
    """Sorted points, each of which stands for `weights` rows.

    Bins frozen with the baseline cannot give the median of values that have left their range, so each window carries
    this as well. Up to `SIZE` rows it is exact. Beyond that, each run of neighbouring values is pooled into one point
    at their mean, as in a t-digest. Runs are narrow in the tails, and never cross a value that many rows share.
    """

    values: Floats
    weights: Ints
    exact: Bools  # every row of the point has exactly its value

    @classmethod
    def of(cls, values: Floats) -> "QuantileSketch":
        """Of the finite values."""
        return cls.of_sorted(np.sort(values[np.isfinite(values)]))

    @classmethod
    def of_column(cls, chunk: Chunk, name: str) -> "QuantileSketch":
        """Of a chunk's column, made once however many readers it has."""
        return chunk.cached(("sketch", name), lambda: cls.of_sorted(chunk.sorted(name).finite))

    @classmethod
    def of_sorted(cls, ordered: Floats) -> Self:
        """Of finite values in ascending order."""
        count = len(ordered)
        if count <= SIZE:
            starts = _run_starts(ordered)
            return cls(ordered[starts], _run_lengths(starts, count), np.ones(len(starts), bool))
        first_values = ordered[_start_ranks(count, SIZE)]
        first_values = first_values[_run_starts(first_values)]
        starts = np.searchsorted(ordered, first_values)
        # A value that fills half a run or more gets a point to itself.
        half_run = max(count // SIZE // 2, 1)
        tied_values = first_values[ordered[np.minimum(starts + half_run, count - 1)] == first_values]
        if len(tied_values):
            tie_ends = np.searchsorted(ordered, tied_values, "right")
            starts = _union(starts, tie_ends[tie_ends < count])
        weights = _run_lengths(starts, count)
        low, high = ordered[starts], ordered[starts + weights - 1]
        with np.errstate(over="ignore"):
            return cls(np.clip(np.add.reduceat(ordered, starts) / weights, low, high), weights, low == high)

    @classmethod
    def weighted(cls, ordered: Floats, weights: Floats) -> Self:
        """Of sorted values that each count for a fraction of a row."""
        whole_weights = np.round(weights * _WEIGHT_SCALE).astype(np.int64)
        kept = whole_weights > 0
        sketch = cls(ordered[kept], whole_weights[kept], np.ones(kept.sum(), bool))
        return sketch._pool(_run_starts(sketch.values)).thin(SIZE) if kept.any() else sketch

    def merge(self, other: Self) -> Self:
        """The sketch of both sides' rows. It is thinned only now and then, since each thinning loses a little."""
        if not self.count:
            return other
        if not other.count:
            return self
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")
        merged = type(self)(
            values[order],
            np.concatenate([self.weights, other.weights])[order],
            np.concatenate([self.exact, other.exact])[order],
        )
        merged = merged._pool(_run_starts(merged.values))
        return merged.thin(2 * SIZE) if len(merged.values) > 4 * SIZE else merged

    def thin(self, size: int) -> Self:
        """Pool neighbours until about `size` points are left."""
        if len(self.values) <= size:
            return self
        starts = np.searchsorted(self._cumulative, _start_ranks(self.count, size), "right")
        after_heavy_points = np.flatnonzero(self.weights[:-1] > self.count // size) + 1
        return self._pool(_union(starts, after_heavy_points))

    def coarse(self, size: int = _STORED_SIZE) -> Self:
        """For storage: fewer points, with no more digits than their spacing can use, which compresses well."""
        thinned = self.thin(size)
        if thinned.exact.all():
            return thinned
        gaps = np.diff(thinned.values)
        nearest_gap = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
        precision = np.exp2(np.floor(np.log2(nearest_gap)) - _STORED_BITS)
        with np.errstate(all="ignore"):
            rounded = np.round(thinned.values / precision) * precision
        values = np.where(thinned.exact | ~np.isfinite(rounded), thinned.values, rounded)
        return type(self)(values, thinned.weights, thinned.exact)

    def _pool(self, starts: Ints) -> Self:
        """Make one point of the points from each start up to the next."""
        weights = np.add.reduceat(self.weights, starts)
        low, high = self.values[starts], self.values[starts + _run_lengths(starts, len(self.values)) - 1]
        with np.errstate(over="ignore"):
            means = np.clip(np.add.reduceat(self.values * self.weights, starts) / weights, low, high)
        return type(self)(means, weights, np.logical_and.reduceat(self.exact, starts) & (low == high))

    @cached_property
    def count(self) -> int:
        return int(self.weights.sum())

    def within(self, low: float, high: float) -> bool:
        """Does it have values, and all of them from `low` to `high`?"""
        return bool(self.count and low <= self.values[0] and self.values[-1] <= high)

    @cached_property
    def _cumulative(self) -> Ints:
        return np.cumsum(self.weights)

    @cached_property
    def _cdf_at_points(self) -> tuple[Floats, Floats]:
        """The distribution function just below and at each point. A pooled point sits mid-way through its run."""
        half_run = np.where(self.exact, 0, self.weights / 2)
        return (self._cumulative - self.weights + half_run) / self.count, (self._cumulative - half_run) / self.count

    def cdf(self, at: Floats) -> tuple[Floats, Floats]:
        """The shares of rows below, and at or below, each value. Between points it is linear."""
        below, at_or_below = self._cdf_at_points
        last = len(self.values) - 1
        index = np.searchsorted(self.values, at, "right") - 1
        left = np.maximum(index, 0)
        right = np.minimum(left + 1, last)
        with np.errstate(all="ignore"):
            fraction = (at - self.values[left]) / (self.values[right] - self.values[left])
            interpolated = at_or_below[left] + fraction * (below[right] - at_or_below[left])
        shares = np.where(index < 0, 0, np.where(index == last, 1, interpolated))
        return np.where(self.values[left] == at, below[left], shares), shares

    def quantile(self, levels: ArrayLike) -> Floats:
        """As `numpy.quantile`: linear between the ranks of neighbouring points."""
        if not self.count:
            return np.full(np.shape(levels), np.nan)
        rank = np.asarray(levels) * (self.count - 1)
        point = self._cumulative.searchsorted(rank, "right")
        last_rank = self._cumulative[point] - 1
        first_rank = last_rank - self.weights[point] + 1
        inset = self._inset(point)
        point_rank = np.minimum(np.maximum(rank, first_rank + inset), last_rank - inset)
        towards = np.sign(rank - point_rank).astype(int)
        neighbour = np.minimum(np.maximum(point + towards, 0), len(self.values) - 1)
        fraction = np.abs(rank - point_rank) / (inset + 1 + self._inset(neighbour))
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(self.values[point] + fraction * (self.values[neighbour] - self.values[point]))

    def _inset(self, points: Ints) -> Floats:
        """How many ranks inside its run a point stands: a pooled one is at the middle, an exact one all along it."""
        return np.where(self.exact[points], 0, (self.weights[points] - 1) / 2)

    def at_rank(self, levels: ArrayLike) -> Floats:
        """The point that holds each quantile, without interpolating."""
        return self.values[np.searchsorted(self._cumulative, np.asarray(levels) * self.count - _RANK_ROUNDING)]

    def mode(self) -> tuple[float, int]:
        """The most repeated value, and how many rows have it."""
        repeats = np.where(self.exact, self.weights, 1)
        point = int(np.argmax(repeats))
        return float(self.values[point]), int(repeats[point])

    def ks(self, other: Self) -> float:
        """The Kolmogorov-Smirnov distance: the largest gap between the two distribution functions."""
        below, at_or_below = self._cdf_at_points
        other_below, other_at_or_below = other.cdf(self.values)
        return float(max(np.abs(below - other_below).max(), np.abs(at_or_below - other_at_or_below).max()))

    def wasserstein(self, other: Self) -> float:
        """The first Wasserstein distance: the area between the two distribution functions."""
        values = np.concatenate([self.values, other.values])
        order = np.argsort(values, kind="stable")
        cdf_gap = np.cumsum(np.concatenate([self.weights / self.count, -other.weights / other.count])[order])
        return float(np.abs(cdf_gap[:-1]) @ np.diff(values[order]))

    def exceeds(self, other: Self) -> float:
        """The chance that a row of this is above a row of the other, ties counting half: ROC AUC."""
        below, at_or_below = other.cdf(self.values)
        return float((below + at_or_below) @ self.weights / (2 * self.count))


EMPTY = QuantileSketch(np.empty(0), np.empty(0, np.int64), np.empty(0, bool))


def _run_starts(ordered: Array) -> Ints:
    """Where each distinct value first stands."""
    is_start = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def _run_lengths(starts: Ints, end: int) -> Ints:
    """As `numpy.diff(starts, append=end)`, without its copy."""
    lengths = np.empty_like(starts)
    np.subtract(starts[1:], starts[:-1], out=lengths[:-1])
    lengths[-1:] = end - starts[-1:]
    return lengths


def _union(first: Ints, second: Ints) -> Ints:
    """As `numpy.union1d`, which hashes and is many times slower on sorted input."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    return both[_run_starts(both)]


@lru_cache(maxsize=8)
def _start_ranks(count: int, size: int) -> Ints:
    """Where runs begin: evenly spaced, and ever closer towards both ends, where a few rows can carry a distance."""
    tail_points, tail_rows = size // _TAIL_FRACTION, max(4 * count / size, 1)
    tail = (tail_rows ** (np.arange(tail_points) / tail_points)).astype(np.int64)
    steps = np.arange(size)
    even = steps * (count // size) + steps * (count % size) // size  # steps * count // size, which could overflow
    return np.sort(np.concatenate([tail, even, count - tail[::-1]]), kind="stable")
