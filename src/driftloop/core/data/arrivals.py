"""When labels become known. A log row appears once for each delivery of its label."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from driftloop.core.data.arrays import Array, Bools, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import ARRIVED, DELIVERY, FIRST, REPLACED, TIME

NEVER = np.iinfo(np.int64).max

_MAX_CORRECTED_SHARE = 0.01  # with more corrections than this, first deliveries cannot be trusted
_QUINTILES = [0.2, 0.4, 0.6, 0.8]
_QUICKEST_SHARE = 0.02
# Holding labels back delays every alarm that rests on them, so the bias must be certain, and large enough to matter.
_BIAS_P_VALUE = 1e-4
_MIN_EXPLAINED_VARIANCE = 0.002


@dataclass(frozen=True)
class Arrivals:
    """For each row of a chunk, times in microseconds since 1970. What has not happened is at `NEVER`."""

    time: Ints  # of the prediction
    arrived: Ints  # of this delivery of its label
    replaced: Ints  # of the next delivery
    first: Ints  # of the first delivery
    original: Bools  # one delivery of each log row, or the row itself if it has none

    @classmethod
    def of(cls, chunk: Chunk) -> Self:
        """Where the log does not say when labels came, each is taken to have come with its row."""

        def column(name: str, if_absent: Ints, if_null: int = NEVER) -> Ints:
            return chunk.table[name].fill_null(if_null).to_numpy() if name in chunk.names else if_absent

        time = column(TIME, np.zeros(len(chunk), np.int64))
        arrived = column(ARRIVED, time)
        return cls(
            time=time,
            arrived=arrived,
            replaced=column(REPLACED, np.full(len(chunk), NEVER)),
            first=column(FIRST, arrived),
            original=column(DELIVERY, np.ones(len(chunk), np.int64), if_null=1) == 1,
        )

    def valid(self, at: Ints | int) -> Bools:
        """Which deliveries stood at that time."""
        return (self.arrived <= at) & (self.replaced > at)

    def windows(self, edges: Ints, times: Ints) -> Ints:
        """The first window by whose end each time had come, and never one before the row's own."""
        return np.maximum(np.searchsorted(edges, times) - 1, np.searchsorted(edges, self.time, "right") - 1)


def has_delay_bias(delays: Ints, labels: Array, corrected: Bools) -> bool:
    """Do early labels differ from late ones? Then a window's labels must not be evaluated until nearly all are in.

    `labels` has a column for each class, or one of ranks. Each is tested by a one-way analysis of variance over
    groups of delays.
    """
    if corrected.mean() > _MAX_CORRECTED_SHARE:
        return True
    quintiles = np.digitize(delays, np.quantile(delays, _QUINTILES), right=True)
    by_quintile = np.unique(quintiles, return_inverse=True)[1]
    # A rare class that comes first would hide in the first quintile.
    quickest_or_not = (delays > np.quantile(delays, _QUICKEST_SHARE)).astype(np.int64)
    return any(_means_differ(column, groups) for groups in (by_quintile, quickest_or_not) for column in labels.T)


def _means_differ(values: Array, groups: Ints) -> bool:
    sizes = np.bincount(groups)
    means = ratio(np.bincount(groups, values), sizes, 0)
    chi2 = float(ratio((sizes * (means - values.mean()) ** 2).sum(), values.var(), 0))
    p_value = chdtrc(max(len(sizes) - 1, 1), chi2)
    return bool(chi2 > _MIN_EXPLAINED_VARIANCE * len(values) and p_value < _BIAS_P_VALUE)
