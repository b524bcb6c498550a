"""Where each series is expected in one window, and how far off a value is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from driftloop.core.alarms.charts.shewhart import Chart
from driftloop.core.data.arrays import Floats, ratio

_FLAT = 1e-3  # a skew below this is a normal distribution
_MAX_Z = 1e3


@dataclass(frozen=True)
class Limits:
    """Small counts have a long tail on one side. There, distances are measured as for a Poisson variable of the
    same skew (the root of its likelihood ratio), which keeps far tails honest where a normal curve does not.
    """

    center: Floats
    sigma: Floats
    skew: Floats
    unit: Floats  # the change that counts as an effect of 1

    def standardise(self, values: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            plain = np.clip(Chart(self.center, self.sigma).standardise(values), -(_MAX_Z**2), _MAX_Z**2)
        return np.clip(straighten(plain, self.skew), -_MAX_Z, _MAX_Z)

    def effect(self, values: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return ratio(values - self.center, self.unit)

    def bound(self, width: ArrayLike) -> Floats:
        """The value that standardises to `width`, which may be negative."""
        target = np.broadcast_to(np.asarray(width, float), self.center.shape)
        long = self.skew * target > _FLAT
        skew, goal = np.abs(self.skew[long]), target[long] ** 2 / 2
        reach = np.abs(target[long]) + skew * goal
        for _ in range(6):  # Newton's method, from above
            reach -= (_rate(reach, skew) - goal) * skew / np.log1p(skew * reach)
        plain = target.copy()
        plain[long] = np.sign(target[long]) * reach
        with np.errstate(invalid="ignore"):
            return self.center + plain * self.sigma


def straighten(plain: Floats, skew: Floats) -> Floats:
    """Pull in the long tail of standardised values."""
    long = skew * np.sign(plain) > _FLAT
    straight = plain.copy()
    straight[long] = np.sign(plain[long]) * np.sqrt(np.maximum(2 * _rate(np.abs(plain[long]), np.abs(skew[long])), 0))
    return straight


def _rate(reach: Floats, skew: Floats) -> Floats:
    step = skew * reach
    return np.asarray((xlogy(1 + step, 1 + step) - step) / skew**2)
