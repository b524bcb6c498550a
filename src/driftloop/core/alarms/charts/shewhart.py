"""Centres and sigmas of Shewhart charts, estimated from reference windows (Montgomery's phase I)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from driftloop.core.data.arrays import Floats, nanmean, ratio

_D2 = 1.128  # the mean range of two standard normals, as tabled


class Chart(NamedTuple):
    center: Floats
    sigma: Floats

    def limits(self, width: float = 3) -> tuple[Floats, Floats]:
        return self.center - width * self.sigma, self.center + width * self.sigma

    def standardise(self, values: ArrayLike) -> Floats:
        """With no variation in the reference, no change is 0 sigmas and any change is infinitely many."""
        gap = np.asarray(values) - self.center
        gap = np.where(np.abs(gap) <= 1e-12 * np.abs(self.center), 0, gap)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(gap == 0, 0, gap / self.sigma)


def c4(size: ArrayLike) -> Floats:
    """The mean of a normal sample's standard deviation, in sigmas."""
    size = np.where(np.asarray(size) > 1, size, np.nan)
    return np.asarray(np.sqrt(2 / (size - 1)) * np.exp(gammaln(size / 2) - gammaln((size - 1) / 2)))


def individuals(values: Floats) -> Chart:
    return Chart(nanmean(values), nanmean(np.abs(np.diff(values, axis=0))) / _D2)


def xbar(means: Floats, sds: Floats, sizes: ArrayLike, size: ArrayLike) -> Chart:
    """For the mean of a window of `size` rows."""
    return Chart(_pooled(means, sizes), ratio(nanmean(sds / c4(sizes)), np.sqrt(size)))


def s(sds: Floats, sizes: ArrayLike, size: ArrayLike) -> Chart:
    """For the standard deviation of a window of `size` rows."""
    sigma = nanmean(sds / c4(sizes))
    return Chart(sigma * c4(size), sigma * np.sqrt(np.maximum(1 - c4(size) ** 2, 0)))


def p(shares: Floats, sizes: ArrayLike, size: ArrayLike) -> Chart:
    """For a share of `size` rows."""
    center = _pooled(shares, sizes)
    return Chart(center, np.sqrt(ratio(center * (1 - center), size)))


def c(counts: Floats, exposures: Floats | float = 1, exposure: float = 1) -> Chart:
    """For a count, over `exposure` hours or any other unit."""
    center = _pooled(counts / exposures, exposures) * exposure
    return Chart(center, np.sqrt(center))


def _pooled(values: Floats, sizes: ArrayLike) -> Floats:
    weights = np.where(np.isfinite(values), sizes, 0)
    return ratio((np.nan_to_num(values) * weights).sum(0), weights.sum(0))
