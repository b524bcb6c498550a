"""The mix of rows among the reference's clusters."""

import warnings
from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import attribution, head
from driftloop.core.statistics.multivariate.encoding import MIN_ROWS, Encoding

_CLUSTERS = 8
_FIT_ROWS = 10_000  # bounds the cost


class Clusters(Statistic):
    """Detects rows moving between the clusters of the reference.

    Formula: k-means finds up to eight centres among the reference's encoded rows. `cluster_share:<number>` = the share
    of the window's sample that is nearest to that centre.

    >>> from driftloop.core.statistics.example import show
    >>> reference = {"age": [20, 60] * 50, "income": [1000, 5000] * 50}
    >>> window = {"age": [20, 60, 60, 60], "income": [1000, 5000, 5000, 5000]}
    >>> show("clusters", reference, window)
    cluster_share:1 = 0.25 (mostly in age, income)
    cluster_share:2 = 0.75 (mostly in age, income)
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        from sklearn.cluster import KMeans

        rows = Encoding(reference).encode(head(sample, _FIT_ROWS))
        if len(rows) < 2 * MIN_ROWS or not rows.shape[1]:
            return {}
        with warnings.catch_warnings(action="ignore"):  # there may be fewer distinct rows than clusters
            centres = np.unique(KMeans(_CLUSTERS, random_state=0).fit(rows).cluster_centers_, axis=0)
        return {"centres": centres, "shares": _shares(centres, rows), "mean": rows.mean(axis=0)}

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._encoding = Encoding(reference)
        self._reference_shares = fitted.get("shares", np.empty(0))
        self._keys = tuple(("", "", f"cluster_share:{index + 1}") for index in range(len(self._reference_shares)))

    def series(self) -> Iterator[Series]:
        for (_, _, metric), share in zip(self._keys, self._reference_shares, strict=True):
            yield Series(segment="", column="", metric=metric, family="detector", noise="share", center=share, unit=0.1)

    def measure(self, data: WindowData) -> Iterator[Block]:
        if not self.fitted or not len(data.sample):
            yield Block.undefined(self._keys)
            return
        centres = self.fitted["centres"]
        shares = _shares(centres, self._encoding.encode(data.sample))
        movement = (shares - self._reference_shares) @ centres  # of the rows' mean, were each row at its centre
        note = attribution(self._encoding.names, np.abs(movement))
        yield Block(keys=self._keys, values=shares, sizes=len(data.sample), note=note)


def _shares(centres: Floats, rows: Floats) -> Floats:
    """The share of the rows that is nearest to each centre."""
    # The squared distance, less the row's own squared length, which is the same for every centre.
    distances = (centres**2).sum(axis=1) - 2 * rows @ centres.T
    return np.bincount(distances.argmin(axis=1), minlength=len(centres)) / len(rows)
