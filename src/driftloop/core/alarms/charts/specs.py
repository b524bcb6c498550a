"""The charts that can raise an alarm, behind one interface."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.charts import memory
from driftloop.core.data.arrays import Floats

MEMORY_WINDOWS = 32  # how many windows a chart remembers, and so how many a run must read to resume
TEXTBOOK_SIGMAS = 3
_TEXTBOOK_CUSUM_LIMIT = 5.0
_EWMA_WEIGHT = 0.25  # a smaller one finds smaller shifts, and takes longer over large ones
_MOVING_AVERAGE_SPAN = 7


class ChartSpec(NamedTuple):
    """One kind of chart."""

    statistic: Callable[[Floats], Floats]  # from recent z values, by window and series, to the newest statistic
    weights: Floats  # that it puts on consecutive points, to allow for their correlation
    limit: Callable[[Floats, Floats], Floats]  # from a two-sided chance, and the sigmas that one point needs for it
    textbook_limit: float


def _linear_chart(statistic: Callable[[Floats], Floats], sigma: float) -> ChartSpec:
    """A chart whose statistic is a weighted sum of points, with that standard deviation if they are independent."""
    return ChartSpec(
        statistic=statistic,
        weights=statistic(np.eye(MEMORY_WINDOWS)),  # its response to each point alone
        limit=lambda _chance, sigmas: sigmas * sigma,
        textbook_limit=TEXTBOOK_SIGMAS * sigma,
    )


def _newest_point(z: Floats) -> Floats:
    return np.nan_to_num(z[-1])


def _ewma(z: Floats) -> Floats:
    return memory.ewma(z, _EWMA_WEIGHT)[-1]


def _moving_average(z: Floats) -> Floats:
    return memory.moving_average(z, _MOVING_AVERAGE_SPAN)[-1]


def _cusum(z: Floats) -> Floats:
    """The larger of the two sums, negative if it is the lower."""
    sums = memory.cusum(z)
    upper, lower = sums.upper[-1], sums.lower[-1]
    return np.where(upper >= lower, upper, -lower)


def _cusum_limit(chance: Floats, sigmas: Floats) -> Floats:
    # Siegmund's limit is near sigmas squared over two; a wider t quantile widens it in proportion.
    return np.maximum(memory.cusum_limit(run_length=2 / chance), sigmas**2 / 2)


CHARTS = {
    "we1": _linear_chart(_newest_point, sigma=1.0),
    "ewma": _linear_chart(_ewma, sigma=float(memory.ewma_sigma(_EWMA_WEIGHT))),
    "moving_average": _linear_chart(_moving_average, sigma=float(memory.moving_average_sigma(_MOVING_AVERAGE_SPAN))),
    "cusum": ChartSpec(_cusum, np.ones(MEMORY_WINDOWS), _cusum_limit, _TEXTBOOK_CUSUM_LIMIT),
}
