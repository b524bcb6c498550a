"""Charts with memory, which detect a small shift by adding it up over windows.

Each takes standardised points. A missing point counts as on target.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Floats

_SIEGMUND_OVERSHOOT = 1.166


class CusumSums(NamedTuple):
    """The evidence for a rise and for a fall. Neither is negative."""

    upper: Floats
    lower: Floats


def ewma(z: Floats, weight: float) -> Floats:
    """The exponentially weighted moving average, which detects a small, lasting shift.

    e[t] = weight z[t] + (1 - weight) e[t - 1], from e = 0.

    >>> ewma(np.array([0.0, 2.0, 2.0, 2.0]), weight=0.5)
    array([0.  , 1.  , 1.5 , 1.75])
    """
    smoothed = weight * np.nan_to_num(z)
    for step in range(1, len(smoothed)):
        smoothed[step] += (1 - weight) * smoothed[step - 1]
    return smoothed


def ewma_sigma(weight: float, points: ArrayLike = np.inf) -> Floats:
    """The EWMA's standard deviation after n independent points: sqrt(w / (2 - w) * (1 - (1 - w)^(2 n))).

    >>> print(ewma_sigma(0.4).round(3))
    0.5
    """
    return np.asarray(np.sqrt(weight / (2 - weight) * (1 - (1 - weight) ** (2 * np.asarray(points)))))


def cusum(z: Floats, slack: float = 0.5) -> CusumSums:
    """The tabular CUSUM (Page, 1954), which is quickest to detect a lasting shift of twice the slack.

    upper[t] = max(0, upper[t - 1] + z[t] - slack), and the lower sum is the same for -z.

    >>> cusum(np.array([0.0, 1.5, 1.5, -3.0]))
    CusumSums(upper=array([0., 1., 2., 0.]), lower=array([0. , 0. , 0. , 2.5]))
    """

    def one_side(steps: Floats) -> Floats:
        # The recursion equals the running total's height above its lowest point so far, which needs no loop.
        total = np.cumsum(steps - slack, axis=0)
        return total - np.minimum(np.minimum.accumulate(total, axis=0), 0)

    z = np.nan_to_num(z)
    return CusumSums(upper=one_side(z), lower=one_side(-z))


def cusum_limit(run_length: ArrayLike, slack: float = 0.5) -> Floats:
    """The limit h at which one side of a CUSUM raises a false alarm every `run_length` points, on average.

    It inverts Siegmund's approximation: run length = (exp(x) - x - 1) / (2 slack^2), where x = 2 slack (h + 1.166).

    >>> print(cusum_limit(938).round(1))
    5.0
    """
    target = 2 * slack**2 * np.asarray(run_length, float) + 1
    exponent = np.log(target + np.log(target + np.log(target)))  # three steps of x = ln(target + x)
    return np.asarray(exponent / (2 * slack) - _SIEGMUND_OVERSHOOT)


def moving_average(z: Floats, span: int) -> Floats:
    """The mean of the last `span` points, or of all of them until there are that many. It detects a lasting shift.

    >>> moving_average(np.array([3.0, 0.0, 0.0, 6.0]), span=3)
    array([3. , 1.5, 1. , 2. ])
    """
    sums = np.cumsum(np.nan_to_num(z), axis=0)
    sums[span:] -= sums[:-span].copy()
    counts = np.minimum(np.arange(1, len(z) + 1), span)
    return np.asarray((sums.T / counts).T)


def moving_average_sigma(span: int) -> Floats:
    """The standard deviation of the mean of `span` independent points: 1 / sqrt(span)."""
    return np.asarray(1 / np.sqrt(span))
