"""Location, spread and shape of a numeric column, on the reference's normal scores.

These carry the alarms. Unlike a distance, each is signed and near normal at any window size.
"""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import ratio
from driftloop.core.data.series import Family, MetricValues, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData

_LEAST_UNIT = 0.25  # for a column that barely varies


class Ranks(Statistic):
    """The window's mean of the first four Hermite polynomials of the normal score; each is 0 in the reference."""

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        z, near = np.clip(reference.scores, -4, 4), np.clip(reference.scores, -2.5, 2.5)
        self._metrics: list[tuple[str, Family, bool]] = [
            ("rank_mean", "location", True),
            ("rank_spread", "spread", True),
            ("rank_skew", "shape", False),
            ("rank_tails", "shape", False),
        ]
        scores = np.array(
            [reference.scores, z**2 / 2**0.5, (near**3 - 3 * near) / 6**0.5, (near**4 - 6 * near**2) / 24**0.5]
        )
        present = reference.profile.present[0]
        self._scores = (
            scores - ratio(self.schema.total(scores * reference.profile.counts[0]), present, 0)[:, self.schema.owner]
        )
        self._cells = [self.cells(self.schema.numeric, by_segment=by_segment) for _, _, by_segment in self._metrics]

    def series(self) -> Iterator[Series]:
        schema, chances, profile = self.schema, self.reference.chances, self.reference.profile
        for (metric, family, _), scores, cells in zip(self._metrics, self._scores, self._cells, strict=True):
            center = ratio(schema.total(profile.counts * scores), profile.present)
            deviation = scores - np.nan_to_num(center)[:, schema.owner]
            sd = np.sqrt(schema.total(chances * deviation**2))
            skew = ratio(schema.total(chances * deviation**3), sd**3, 0)
            for segment, column, cell in self.named(cells):
                yield Series(
                    segment, column, metric, family, "mean", center[cell], sd[cell], skew[cell],
                    unit=max(sd[0, cell[1]], _LEAST_UNIT) if family == "location" else 1.5,
                    store_on_alarm_only=family == "shape" or (family == "spread" and bool(segment)),
                    unavailable_reason="" if profile.present[cell] else "no values in the reference",
                )  # fmt: skip

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        profile = observed.profile
        for scores, cells in zip(self._scores, self._cells, strict=True):
            yield MetricValues.of(
                ratio(self.schema.total(profile.counts * scores), profile.present)[cells], profile.present[cells]
            )
