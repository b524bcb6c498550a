"""The charts that can raise an alarm, each as: recent standardised points in, the newest statistic out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.charts import memory
from driftloop.core.data.arrays import Floats

MEMORY_WINDOWS = 32  # windows that a chart remembers
HISTORY = MEMORY_WINDOWS  # OLD-API
_EWMA_WEIGHT = 0.25
_SPAN = 7


class ChartSpec(NamedTuple):
    statistic: Callable[[Floats], Floats]
    weights: Floats  # what it makes of consecutive points, to allow for their correlation
    limit: Callable[[Floats, Floats], Floats]  # from a two-sided chance, and the sigmas that one point needs for it
    textbook_limit: float


def _linear(statistic: Callable[[Floats], Floats], sigma: Floats) -> ChartSpec:
    weights = statistic(np.eye(MEMORY_WINDOWS))
    return ChartSpec(statistic, weights, lambda chance, sigmas: sigmas * sigma, 3 * float(sigma))


def _cusum(z: Floats) -> Floats:
    upper, lower = (side[-1] for side in memory.cusum(z))
    return np.where(upper >= lower, upper, -lower)


def _cusum_limit(chance: Floats, sigmas: Floats) -> Floats:
    # Siegmund's limit is near sigmas squared over two; a wider t quantile widens it in proportion.
    return np.maximum(memory.cusum_limit(2 / chance), sigmas**2 / 2)


def _moving_average(z: Floats) -> Floats:
    return memory.moving_average(z, _SPAN)[-1]


CHARTS = {
    "we1": _linear(lambda z: np.nan_to_num(z[-1]), np.array(1.0)),
    "ewma": _linear(lambda z: memory.ewma(z, _EWMA_WEIGHT)[-1], memory.ewma_sigma(_EWMA_WEIGHT)),
    "moving_average": _linear(_moving_average, memory.moving_average_sigma(_SPAN)),
    "cusum": ChartSpec(_cusum, np.ones(MEMORY_WINDOWS), _cusum_limit, 5.0),
}
