"""Shewhart charts, which detect a large change in a single window.

Each function estimates a chart's centre and sigma from reference windows (Montgomery's phase I).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from driftloop.core.data.arrays import Floats, nanmean, ratio

_D2 = 1.128  # the mean range of two standard normals, as tabled
_ROUNDING_ERROR = 1e-12  # a value this near the centre, relative to its size, is on it


class Chart(NamedTuple):
    """A chart's centre line, and the standard deviation of a point around it."""

    center: Floats
    sigma: Floats

    def limits(self, width: float = 3) -> tuple[Floats, Floats]:
        """The lower and upper limit, `width` sigmas from the centre."""
        return self.center - width * self.sigma, self.center + width * self.sigma

    def standardise(self, values: ArrayLike) -> Floats:
        """(value - centre) / sigma. With a sigma of 0, no change is 0 sigmas and any change is infinitely many."""
        gap = np.asarray(values) - self.center
        gap = np.where(np.abs(gap) <= _ROUNDING_ERROR * np.abs(self.center), 0, gap)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(gap == 0, 0, gap / self.sigma)


def c4(size: ArrayLike) -> Floats:
    """The mean of a normal sample's standard deviation, in sigmas: sqrt(2 / (n - 1)) Gamma(n / 2) / Gamma((n - 1) / 2).

    >>> print(c4(5).round(3))
    0.94
    """
    size = np.where(np.asarray(size) > 1, size, np.nan)
    return np.asarray(np.sqrt(2 / (size - 1)) * np.exp(gammaln(size / 2) - gammaln((size - 1) / 2)))


def individuals_chart(values: Floats) -> Chart:
    """Detects a shift in any series with one value a window. Sigma is the mean moving range over 1.128.

    >>> np.round(individuals_chart(np.array([9.0, 11.0, 9.0, 11.0])).limits(), 2)
    array([ 4.68, 15.32])
    """
    return Chart(nanmean(values), nanmean(np.abs(np.diff(values, axis=0))) / _D2)


def xbar_chart(means: Floats, sds: Floats, sizes: ArrayLike, size: ArrayLike) -> Chart:
    """Detects a shift in the mean of a window of `size` rows. Sigma is mean(sd / c4) / sqrt(size).

    >>> np.round(xbar_chart(np.array([9.0, 11.0]), sds=np.array([2.0, 2.0]), sizes=100, size=100).limits(), 2)
    array([ 9.4, 10.6])
    """
    return Chart(_pooled_mean(means, sizes), ratio(nanmean(sds / c4(sizes)), np.sqrt(np.asarray(size))))


def s_chart(sds: Floats, sizes: ArrayLike, size: ArrayLike) -> Chart:
    """Detects a change in the standard deviation of a window of `size` rows.

    With s = mean(sd / c4), the centre is s c4 and sigma is s sqrt(1 - c4^2).

    >>> np.round(s_chart(np.array([1.9, 2.1]), sizes=100, size=100).limits(), 2)
    array([1.57, 2.43])
    """
    row_sd = nanmean(sds / c4(sizes))
    return Chart(row_sd * c4(size), row_sd * np.sqrt(np.maximum(1 - c4(size) ** 2, 0)))


def p_chart(shares: Floats, sizes: ArrayLike, size: ArrayLike) -> Chart:
    """Detects a change in a share of `size` rows. Sigma is the binomial sqrt(p (1 - p) / size).

    >>> np.round(p_chart(np.array([0.1, 0.3]), sizes=100, size=100).limits(), 2)
    array([0.08, 0.32])
    """
    center = _pooled_mean(shares, sizes)
    return Chart(center, np.sqrt(ratio(center * (1 - center), size)))


def c_chart(counts: Floats, exposures: Floats | float = 1, exposure: float = 1) -> Chart:
    """Detects a change in a count over `exposure` hours, or any other unit. Sigma is the Poisson sqrt(centre).

    >>> np.round(c_chart(np.array([90.0, 110.0])).limits(), 2)
    array([ 70., 130.])
    """
    center = _pooled_mean(counts / exposures, exposures) * exposure
    return Chart(center, np.sqrt(center))


def _pooled_mean(values: Floats, sizes: ArrayLike) -> Floats:
    weights = np.where(np.isfinite(values), sizes, 0)
    return ratio((np.nan_to_num(values) * weights).sum(0), weights.sum(0))
