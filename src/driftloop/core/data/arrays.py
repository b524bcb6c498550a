"""Array types, and arithmetic that is quiet about what is undefined."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

_MIN_CHI2 = 1e-3  # keeps the logarithm of a perfect fit finite
_MIN_FREEDOM = 0.5  # degrees of freedom may be fractional; below this there is nothing to test


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """top / bottom, and `otherwise` where bottom is zero."""
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    result = np.full(np.broadcast_shapes(top.shape, bottom.shape), otherwise, float)
    return np.divide(top, bottom, out=result, where=bottom != 0)


def nanmean(values: Array, axis: int = 0, otherwise: float = np.nan) -> Floats:
    """The mean of what is finite, with no warning where nothing is."""
    finite = np.isfinite(values)
    return ratio(np.where(finite, values, 0).sum(axis), finite.sum(axis), otherwise)


def nanmedian(values: Floats) -> Floats:
    """Column medians of what is not NaN, with no warning where everything is."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    ordered = np.sort(values, axis=0)  # NaN sorts last
    count = (~np.isnan(values)).sum(0)
    columns = np.arange(values.shape[1])
    lower_middle, upper_middle = np.maximum(count - 1, 0) // 2, count // 2
    return (ordered[lower_middle, columns] + ordered[upper_middle, columns]) / 2


def moments(values: Floats) -> tuple[float, float, float]:
    """The mean, standard deviation and skew of what is finite."""
    mean = float(nanmean(values))
    deviations = values - mean
    sd = float(np.sqrt(nanmean(deviations * deviations, otherwise=0)))
    third_moment = nanmean(deviations * deviations * deviations, otherwise=0)
    return mean, sd, float(ratio(third_moment, sd**3, 0))


def chi2_effect(statistic: ArrayLike, freedom: ArrayLike, rows: ArrayLike) -> Floats:
    """A chi-squared statistic as a signed effect size: with no change, mean 0 and variance 1 / rows.

    For a statistic x with k degrees of freedom, r = sign(x - k) * sqrt(x - k - k * ln(x / k)) is the signed root of
    its likelihood ratio, which is near normal. Adding sqrt(2 / (9 * k)) takes off its bias.
    """
    statistic = np.maximum(statistic, _MIN_CHI2)
    freedom = np.where(np.asarray(freedom) > _MIN_FREEDOM, freedom, np.nan)
    deviance = np.maximum(statistic - freedom - freedom * np.log(statistic / freedom), 0)
    signed_root = np.sign(statistic - freedom) * np.sqrt(deviance)
    return ratio(signed_root + np.sqrt(2 / (9 * freedom)), np.sqrt(np.asarray(rows)))
