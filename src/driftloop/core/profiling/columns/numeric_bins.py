"""Where a numeric column's bins end: at the reference's quantiles, and at widening steps beyond its range."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.profiling.columns.base import Role
from driftloop.core.profiling.quantiles import QuantileSketch

# Bins beyond the reference's range end at these multiples of the distance from its median to its extreme,
# so that a value just outside can be told from a wild one.
FENCES = np.array([0.15, 0.3, 0.6, 1.0, 6.0])
OVERFLOW_BINS = len(FENCES) + 1  # on each side of the range
_OVERFLOW_EDGES = np.append(0, FENCES)
# Edges that every column has, whatever `bins` is: each 5%, and closer in the tails, where normal scores are steep.
_FINE_QUANTILES = np.concatenate([[0.01, 0.025], np.arange(1, 20) / 20, [0.975, 0.99]])
_PROBABILITY_BUCKETS = np.arange(11) / 10


class NumericBins(NamedTuple):
    """The fields of the same names in `Column`."""

    edges: Floats
    coarse: Ints
    buckets: Floats


def choose_bins(sketch: QuantileSketch, role: Role, bins: int) -> NumericBins:
    """Fine bins that nest in `bins` coarse ones of equal mass, with one more coarse bin on each side of the range."""
    if not sketch.count:
        return NumericBins(np.zeros(2 * OVERFLOW_BINS), np.array([0, OVERFLOW_BINS, OVERFLOW_BINS + 1]), np.empty(0))
    coarse_edges = _inner_edges(sketch, np.arange(1, bins) / bins, bins)
    inner_edges = np.union1d(coarse_edges, _inner_edges(sketch, _FINE_QUANTILES, len(_FINE_QUANTILES)))
    below, above = _overflow_edges(sketch)
    edges = np.concatenate([below, inner_edges, above])
    inner_starts = OVERFLOW_BINS + 1 + inner_edges.searchsorted(coarse_edges)
    coarse = np.array([0, OVERFLOW_BINS, *inner_starts.tolist(), len(edges) + 1 - OVERFLOW_BINS])
    return NumericBins(edges, coarse, _buckets(sketch, role, coarse_edges))


def _inner_edges(sketch: QuantileSketch, quantiles: Floats, bins: int) -> Floats:
    """Edges inside the range: at the quantiles, or at every value where there are no more than `bins`."""
    if len(sketch.values) <= bins:
        return sketch.values[:-1]
    edges = sketch.at_rank(quantiles)
    repeated = edges[1:] == edges[:-1]
    if repeated.any():  # a value that fills several quantiles gets a bin to itself
        edges = np.union1d(edges, np.nextafter(edges[1:][repeated], -np.inf))
    return edges[(edges >= sketch.values[0]) & (edges < sketch.values[-1])]


def _overflow_edges(sketch: QuantileSketch) -> tuple[Floats, Floats]:
    """The edges below the reference's range, and those above it."""
    low, median, high = sketch.values[0], sketch.at_rank(0.5), sketch.values[-1]
    fallback = (high - low) or abs(median) or 1.0  # for a side on which the median is the extreme
    with np.errstate(over="ignore"):
        below = np.nextafter(low - (median - low or fallback) * _OVERFLOW_EDGES[::-1], -np.inf)
        above = high + (high - median or fallback) * _OVERFLOW_EDGES
    return below, above


def _buckets(sketch: QuantileSketch, role: Role, coarse_edges: Floats) -> Floats:
    """Probabilities are reported by tenths, other outputs by the coarse bins, and features not at all."""
    if role == "score" and sketch.within(0, 1):
        return _PROBABILITY_BUCKETS
    if role in ("score", "prediction"):
        return np.concatenate([[-np.inf], coarse_edges, [np.inf]])
    return np.empty(0)
