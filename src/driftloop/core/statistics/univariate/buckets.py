"""The share of a probability in each tenth of 0 to 1; other scores and predictions use the reference's quantiles."""

from collections.abc import Iterator

from driftloop.core.data.arrays import ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.statistics.base import Statistic, WindowData


class Buckets(Statistic):
    def series(self) -> Iterator[Series]:
        for name, counts in self.reference.profile.buckets.items():
            edges = self.schema.columns[self.schema.index[name]].buckets
            digits = next(d for d in range(4, 18) if len({f"{edge:.{d}g}" for edge in edges}) == len(edges))
            for low, high, share in zip(edges, edges[1:], ratio(counts, counts.sum()), strict=False):
                yield Series("", name, f"bucket:{low:.{digits}g}..{high:.{digits}g}", center=share)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        for counts in observed.profile.buckets.values():
            yield MetricValues.of(ratio(counts, counts.sum()), counts.sum())
