"""Array types and the few helpers that every statistic needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """top / bottom, and `otherwise` where bottom is zero."""
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    out = np.full(np.broadcast_shapes(top.shape, bottom.shape), otherwise, float)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def nanmean(values: Array, axis: int = 0, otherwise: float = np.nan) -> Floats:
    """The mean of what is finite, with no warning where nothing is."""
    known = np.isfinite(values)
    return ratio(np.where(known, values, 0).sum(axis), known.sum(axis), otherwise)


def nanmedian(values: Floats) -> Floats:
    """Column medians of what is not NaN, with no warning where everything is."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    ordered = np.sort(values, axis=0)
    count = (~np.isnan(values)).sum(0)
    columns = np.arange(values.shape[1])
    return (ordered[np.maximum(count - 1, 0) // 2, columns] + ordered[count // 2, columns]) / 2
