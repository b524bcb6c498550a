"""A histogram of each of the model's numeric outputs, for reports."""

from collections.abc import Iterator
from itertools import pairwise

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import Key, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block

_DIGITS = range(4, 18)  # 17 significant digits tell any two floats apart


class Buckets(Statistic):
    """Shows where scores and numeric predictions have moved. It only reports, and never alarms.

    Formula: `bucket:<low>..<high>` = the rows in that range / the rows with a value. A probability's buckets are the
    tenths of 0 to 1; other outputs are cut at the reference's quantiles.

    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"score": [0.05, 0.5, 0.95]}, {"score": [0.05, 0.92, 0.95, 0.99]}
    >>> show("buckets", reference, window, metrics=["bucket:0..0.1", "bucket:0.9..1"])
    score bucket:0..0.1 = 0.25
    score bucket:0.9..1 = 0.75
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._keys: dict[str, tuple[Key, ...]] = {}
        for name in reference.profile.buckets:
            edges = self.schema.columns[self.schema.index[name]].buckets
            self._keys[name] = tuple(("", name, metric) for metric in _metric_names(edges))

    def series(self) -> Iterator[Series]:
        for name, counts in self.reference.profile.buckets.items():
            for (_, _, metric), share in zip(self._keys[name], ratio(counts, counts.sum()), strict=True):
                yield Series(segment="", column=name, metric=metric, center=share)

    def measure(self, data: WindowData) -> Iterator[Block]:
        for name, keys in self._keys.items():
            counts = data.profile.buckets[name]
            yield Block(keys=keys, values=ratio(counts, counts.sum()), sizes=counts.sum())


def _metric_names(edges: Floats) -> list[str]:
    """Name each bucket, with no more digits than it takes to tell the edges apart."""
    for digits in _DIGITS:
        labels = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(labels)) == len(labels):
            break
    return [f"bucket:{low}..{high}" for low, high in pairwise(labels)]
