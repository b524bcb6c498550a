"""The share of rows nearest to each of the reference's k-means centres."""

import warnings
from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.multivariate.encoding import LEAST_ROWS, Encoding

_CLUSTERS = 8
_FIT_ROWS = 10_000


class Clusters(Statistic):
    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        from sklearn.cluster import KMeans

        rows = Encoding(reference).of(Chunk(sample.table.slice(0, _FIT_ROWS)))
        if len(rows) < 2 * LEAST_ROWS or not rows.shape[1]:
            return {}
        with warnings.catch_warnings(action="ignore"):  # there may be fewer distinct rows than clusters
            centres = np.unique(KMeans(_CLUSTERS, random_state=0).fit(rows).cluster_centers_, axis=0)
        shares = np.bincount(_nearest(centres, rows), minlength=len(centres)) / len(rows)
        return {"centres": centres, "shares": shares, "mean": rows.mean(0)}

    def series(self) -> Iterator[Series]:
        for number, share in enumerate(self.fitted.get("shares", ()), start=1):
            yield Series("", "", f"cluster_share:{number}", "detector", "share", share, unit=0.1)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        if not self.fitted:
            return
        encoding, centres = Encoding(self.reference), self.fitted["centres"]
        rows = encoding.of(observed.sample)
        shares = ratio(np.bincount(_nearest(centres, rows), minlength=len(centres)), len(rows))
        # The direction in which the rows have moved among the centres.
        note = encoding.blame(np.abs(np.nan_to_num(shares - self.fitted["shares"]) @ centres))
        yield from (MetricValues.of(share, len(rows), note=note if len(rows) else None) for share in shares)


def _nearest(centres: Floats, rows: Floats) -> Ints:
    return np.asarray(((centres**2).sum(1) - 2 * rows @ centres.T).argmin(1))
