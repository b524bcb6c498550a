"""When labels become known. A log row appears once for each delivery of its label."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from driftloop.core.data.arrays import Array, Bools, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import ARRIVED, DELIVERY, FIRST, REPLACED, TIME

NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Arrivals:
    time: Ints
    arrived: Ints
    replaced: Ints
    first: Ints
    original: Bools  # one delivery of each log row, or the row itself if it has none

    @classmethod
    def of(cls, chunk: Chunk) -> Self:
        def column(name: str, absent: Ints, null: int = NEVER) -> Ints:
            return chunk.table[name].fill_null(null).to_numpy() if name in chunk.names else absent

        time = column(TIME, np.zeros(len(chunk), np.int64))
        arrived = column(ARRIVED, time)
        delivery = column(DELIVERY, np.ones(len(chunk), np.int64), 1)
        return cls(time, arrived, column(REPLACED, np.full(len(chunk), NEVER)), column(FIRST, arrived), delivery == 1)

    def valid(self, at: Ints | int) -> Bools:
        """The delivery that stood at that time."""
        return (self.arrived <= at) & (self.replaced > at)

    def windows(self, edges: Ints, times: Ints) -> Ints:
        """The first window by whose end each time had come, and never one before the row's own."""
        return np.maximum(np.searchsorted(edges, times) - 1, np.searchsorted(edges, self.time, "right") - 1)


def has_delay_bias(delays: Ints, labels: Array, corrected: Bools) -> bool:
    """Do early labels differ from late ones? Then a window's labels must not be judged until nearly all are in."""
    if corrected.mean() > 0.01:
        return True
    _, group = np.unique(
        np.digitize(delays, np.quantile(delays, [0.2, 0.4, 0.6, 0.8]), right=True), return_inverse=True
    )
    late = delays > np.quantile(delays, 0.02)  # a rare class that comes first would hide among the fifths
    for groups in (group, late.astype(np.int64)):
        sizes = np.bincount(groups)
        for values in labels.T:
            between = (sizes * (ratio(np.bincount(groups, values), sizes, 0) - values.mean()) ** 2).sum()
            statistic = float(ratio(between, values.var(), 0))
            if statistic > 0.002 * len(values) and chdtrc(max(len(sizes) - 1, 1), statistic) < 1e-4:
                return True
    return False
