"""Where each series is expected in one window, and how far from that a value is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from driftloop.core.alarms.charts.shewhart import Chart
from driftloop.core.data.arrays import Floats, ratio

_NEGLIGIBLE_SKEW = 1e-3  # below this a distribution is taken as normal; the correction divides by the skew
_MAX_Z = 1e3  # keeps z finite for a series that never varied in the reference
_NEWTON_STEPS = 6


class Bounds(NamedTuple):
    """Each series' lower and upper control limit, in the metric's own unit. NaN where it has none."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Limits:
    """The distribution that each series' value should follow in one window, from which its control limits come.

    A value is measured in two ways. Its z says how unlikely it is, and its effect says how large the change is.

    >>> limits = Limits(center=np.array([10.0]), sigma=np.array([2.0]), skew=np.zeros(1), unit=np.array([20.0]))
    >>> limits.standardise(np.array([16.0])), limits.effect(np.array([16.0])), limits.bound(-3)
    (array([3.]), array([0.3]), array([4.]))
    """

    center: Floats
    sigma: Floats
    skew: Floats
    unit: Floats  # the change that counts as an effect of 1

    def standardise(self, values: Floats) -> Floats:
        """Each value's z: its distance from the centre in sigmas, corrected for skew."""
        with np.errstate(over="ignore", invalid="ignore"):
            distance = np.clip(Chart(self.center, self.sigma).standardise(values), -(_MAX_Z**2), _MAX_Z**2)
        return np.clip(correct_for_skew(distance, self.skew), -_MAX_Z, _MAX_Z)

    def effect(self, values: Floats) -> Floats:
        """Each value's distance from the centre, in multiples of `unit`."""
        with np.errstate(over="ignore", invalid="ignore"):
            return ratio(values - self.center, self.unit)

    def bound(self, z: ArrayLike) -> Floats:
        """The value that standardises to `z`, which may be negative."""
        distance = _undo_skew_correction(np.broadcast_to(np.asarray(z, float), self.center.shape), self.skew)
        with np.errstate(invalid="ignore"):
            return self.center + distance * self.sigma

    def bounds(self, width: Floats | float, min_effect: Floats | float) -> Bounds:
        """The values beyond which a point is both `width` sigmas out and an effect of `min_effect`."""
        min_change = min_effect * self.unit
        return Bounds(
            lower=np.minimum(self.bound(-width), self.center - min_change),
            upper=np.maximum(self.bound(width), self.center + min_change),
        )


def correct_for_skew(distance: Floats, skew: Floats) -> Floats:
    """Turn distances in sigmas into z values that are near normal, by pulling in the long tail.

    Small counts have a long tail on one side, where normal limits would alarm far too often. On that side, z is the
    signed root of the likelihood ratio of a Poisson variable with the same skew g. For a distance d,

        z = sqrt(2 * ((1 + g d) ln(1 + g d) - g d)) / g

    The short side is left as it is.

    >>> correct_for_skew(np.array([5.0, -5.0]), skew=np.array([1.0, 1.0])).round(2)
    array([ 3.39, -5.  ])
    """
    in_long_tail = skew * np.sign(distance) > _NEGLIGIBLE_SKEW
    log_ratio = _log_likelihood_ratio(np.abs(distance[in_long_tail]), np.abs(skew[in_long_tail]))
    z = distance.copy()
    z[in_long_tail] = np.sign(distance[in_long_tail]) * np.sqrt(np.maximum(2 * log_ratio, 0))
    return z


def _undo_skew_correction(z: Floats, skew: Floats) -> Floats:
    """The inverse of `correct_for_skew`, by Newton's method from a start above the root."""
    in_long_tail = skew * z > _NEGLIGIBLE_SKEW
    tail_skew = np.abs(skew[in_long_tail])
    target = z[in_long_tail] ** 2 / 2
    root = np.abs(z[in_long_tail]) + tail_skew * target
    for _ in range(_NEWTON_STEPS):
        root -= (_log_likelihood_ratio(root, tail_skew) - target) * tail_skew / np.log1p(tail_skew * root)
    distance = z.copy()
    distance[in_long_tail] = np.sign(z[in_long_tail]) * root
    return distance


def _log_likelihood_ratio(distance: Floats, skew: Floats) -> Floats:
    relative_excess = skew * distance
    return np.asarray((xlogy(1 + relative_excess, 1 + relative_excess) - relative_excess) / skew**2)
