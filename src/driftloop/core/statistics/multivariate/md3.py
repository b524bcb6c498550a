"""MD3's margin density (Sethi and Kantardzic, 2017), on the model's own logged probabilities."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, nanmean
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.multivariate.encoding import Encoding

_MARGIN = 0.5
_FIT_ROWS = 20_000


class MarginDensity(Statistic):
    """The share of rows whose two likeliest classes are within 0.5 of each other."""

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        sample = Chunk(sample.table.slice(0, _FIT_ROWS))
        rows, inside = Encoding(reference).of(sample), _in_margin(reference, sample)
        known = np.isfinite(inside)
        basis = np.c_[rows, rows**2][known]
        # How each feature's level and spread bear on being in the margin, to name those that moved it.
        pull = np.linalg.lstsq(np.c_[basis, np.ones(len(basis))], inside[known])[0][:-1]
        return {"center": nanmean(inside[:, None]), "pull": pull, "usual": nanmean(np.c_[rows, rows**2])}

    def series(self) -> Iterator[Series]:
        scores = [column for column in self.schema.columns if column.role == "score"]
        proper = bool(scores) and all(len(column.buckets) and column.buckets[0] == 0 for column in scores)
        unavailable_reason = "" if proper else "it needs scores that are probabilities"
        yield Series(
            "",
            "",
            "margin_density",
            "detector",
            "share",
            self.fitted["center"][0],
            unit=0.1,
            unavailable_reason=unavailable_reason,
        )

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        encoding, inside = Encoding(self.reference), _in_margin(self.reference, observed.sample)
        rows = encoding.of(observed.sample)
        moved = np.abs(
            (self.fitted["pull"] * (nanmean(np.c_[rows, rows**2]) - self.fitted["usual"])).reshape(2, -1).sum(0)
        )
        note = encoding.blame(moved) if len(encoding) and np.nan_to_num(moved).any() else None
        yield MetricValues.of(nanmean(inside), np.isfinite(inside).sum(), note=note)


def _in_margin(reference: Reference, sample: Chunk) -> Floats:
    scores = [sample.numbers(column.name)[0] for column in reference.schema.columns if column.role == "score"]
    if not scores:
        return np.full(len(sample), np.nan)
    second, first = np.sort(scores if len(scores) > 1 else [scores[0], 1 - scores[0]], axis=0)[-2:]
    return np.where(np.isnan(first), np.nan, first - second <= _MARGIN)
