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


def moments(values: Floats) -> tuple[float, float, float]:
    """The mean, standard deviation and skew of what is finite."""
    center = float(nanmean(values))
    deviations = values - center
    sd = float(np.sqrt(nanmean(deviations * deviations, otherwise=0)))
    return center, sd, float(ratio(nanmean(deviations * deviations * deviations, otherwise=0), sd**3, 0))


def chi2_effect(statistic: ArrayLike, freedom: ArrayLike, rows: ArrayLike) -> Floats:
    """A chi-squared statistic as a signed effect size: with no change, mean 0 and variance 1 / rows.

    It is the root of the statistic's own likelihood ratio, with the usual correction for its skew.
    """
    statistic, freedom = np.maximum(statistic, 1e-3), np.where(np.asarray(freedom) > 0.5, freedom, np.nan)
    root = np.sign(statistic - freedom) * np.sqrt(
        np.maximum(statistic - freedom - freedom * np.log(statistic / freedom), 0)
    )
    return ratio(root + np.sqrt(2 / (9 * freedom)), np.sqrt(rows))
