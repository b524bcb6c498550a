"""Charts that add up small shifts. Each takes standardised points; a missing point counts as on target."""

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Floats


def ewma(z: Floats, weight: float) -> Floats:
    smoothed = weight * np.nan_to_num(z)
    for step in range(1, len(smoothed)):
        smoothed[step] += (1 - weight) * smoothed[step - 1]
    return smoothed


def ewma_sigma(weight: float, points: ArrayLike = np.inf) -> Floats:
    """After so many independent points."""
    return np.asarray(np.sqrt(weight / (2 - weight) * (1 - (1 - weight) ** (2 * np.asarray(points)))))


def cusum(z: Floats, slack: float = 0.5) -> tuple[Floats, Floats]:
    """The upper and lower tabular sums."""

    def one_side(steps: Floats) -> Floats:
        walk = np.cumsum(steps - slack, axis=0)
        return walk - np.minimum(np.minimum.accumulate(walk, axis=0), 0)

    return one_side(np.nan_to_num(z)), one_side(-np.nan_to_num(z))


def cusum_limit(run_length: ArrayLike, slack: float = 0.5) -> Floats:
    """The limit that gives one side this mean run length, from Siegmund's approximation."""
    target = 2 * slack**2 * np.asarray(run_length, float) + 1
    exponent = np.log(target + np.log(target + np.log(target)))
    return np.asarray(exponent / (2 * slack) - 1.166)


def moving_average(z: Floats, span: int) -> Floats:
    """Over fewer points until there are `span`."""
    sums = np.cumsum(np.nan_to_num(z), axis=0)
    sums[span:] -= sums[:-span].copy()
    return np.asarray((sums.T / np.minimum(np.arange(1, len(z) + 1), span)).T)


def moving_average_sigma(span: int, points: ArrayLike = np.inf) -> Floats:
    return np.asarray(1 / np.sqrt(np.minimum(points, span)))
