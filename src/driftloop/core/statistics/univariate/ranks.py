"""Location, spread and shape of a numeric column, on the reference's normal scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import Family, Series
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCells

MIN_LOCATION_UNIT = 0.25  # for a column that barely varies, whose scores have an sd near 0
_SPREAD_AND_SHAPE_UNIT = 1.5
# Scores are clipped before they are raised to a power, so that a few extreme rows cannot carry the mean.
_SPREAD_CLIP = 4
_SHAPE_CLIP = 2.5


class _RankMetric(NamedTuple):
    """A metric that is the mean, over the window's rows, of a score for each bin."""

    name: str
    family: Family
    cells: ProfileCells
    bin_scores: Floats


class Ranks(Statistic):
    """Detects a change in a numeric column's location, spread or shape. These metrics carry the column's alarms.

    Unlike a distance, each is signed and near normal at any window size.

    Formula: a row's normal score z is the value of a standard normal at the same rank in the reference. Each metric
    is the window's mean of a normalised Hermite polynomial of z, less the reference's mean of it:

        rank_mean = z
        rank_spread = (z² - 1) / √2
        rank_skew = (z³ - 3z) / √6
        rank_tails = (z⁴ - 6z² + 3) / √24

    >>> import numpy as np
    >>> from driftloop.core.statistics.example import show
    >>> x = np.random.default_rng(0).normal(size=5000)
    >>> reference, window = {"shifted": x, "wider": x}, {"shifted": x + 0.5, "wider": x * 1.3}
    >>> show("ranks", reference, window, metrics=["rank_mean", "rank_spread"], digits=1)
    shifted rank_mean = 0.5
    wider rank_mean = 0
    shifted rank_spread = 0.2
    wider rank_spread = 0.5
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        overall = ProfileCells(self.schema, self.schema.mask(NumericColumn))
        segmented = ProfileCells(self.schema, self.schema.mask(NumericColumn), by_segment=True)
        z = reference.scores
        spread_z, shape_z = np.clip(z, -_SPREAD_CLIP, _SPREAD_CLIP), np.clip(z, -_SHAPE_CLIP, _SHAPE_CLIP)
        # Centring removes the polynomials' constant terms, so they are left out.
        self._metrics = [
            _RankMetric("rank_mean", "location", segmented, self._centred(z)),
            _RankMetric("rank_spread", "spread", segmented, self._centred(spread_z**2 / 2**0.5)),
            _RankMetric("rank_skew", "shape", overall, self._centred((shape_z**3 - 3 * shape_z) / 6**0.5)),
            _RankMetric("rank_tails", "shape", overall, self._centred((shape_z**4 - 6 * shape_z**2) / 24**0.5)),
        ]

    def _centred(self, bin_scores: Floats) -> Floats:
        """Shift each column's scores so that their mean over the reference is 0."""
        profile = self.reference.profile
        means = ratio(self.schema.sum_by_column(bin_scores * profile.counts[0]), profile.present[0], 0)
        return bin_scores - means[self.schema.column_of_bin]

    def series(self) -> Iterator[Series]:
        for metric in self._metrics:
            yield from self._series_of(metric)

    def _series_of(self, metric: _RankMetric) -> Iterator[Series]:
        """Each cell's series, with the mean, sd and skew of one row's score in the reference."""
        schema, profile, probabilities = self.schema, self.reference.profile, self.reference.bin_probabilities
        centers = self._means(profile, metric)
        deviations = metric.bin_scores - np.nan_to_num(centers)[:, schema.column_of_bin]
        sds = np.sqrt(schema.sum_by_column(probabilities * deviations**2))
        skews = ratio(schema.sum_by_column(probabilities * deviations**3), sds**3, 0)
        if metric.family == "location":
            units = np.maximum(sds[0], MIN_LOCATION_UNIT).tolist()
        else:
            units = [_SPREAD_AND_SHAPE_UNIT] * len(schema.columns)
        for cell in metric.cells:
            always_stored = metric.family == "location" or (metric.family == "spread" and not cell.segment)
            yield Series(
                segment=cell.segment,
                column=cell.column,
                metric=metric.name,
                family=metric.family,
                center=centers[cell.at],
                sd=sds[cell.at],
                skew=skews[cell.at],
                unit=units[cell.position],
                store_on_alarm_only=not always_stored,
                unavailable_reason="" if profile.present[cell.at] else "no values in the reference",
            )

    def measure(self, data: WindowData) -> Iterator[Block]:
        for metric in self._metrics:
            yield metric.cells.block(metric.name, self._means(data.profile, metric), data.profile.present)

    def _means(self, profile: Profile, metric: _RankMetric) -> Floats:
        """The mean score of the profile's rows, by segment and column."""
        return ratio(self.schema.sum_by_column(profile.counts * metric.bin_scores), profile.present)
