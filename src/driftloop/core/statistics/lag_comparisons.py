"""The window against a lagged or rolling period, from stored profiles."""

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import Note, Series
from driftloop.core.data.settings import LagComparison
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCells
from driftloop.core.statistics.common import two_sample_size
from driftloop.core.statistics.statistic_set import compare_profiles
from driftloop.core.statistics.univariate.ranks import MIN_LOCATION_UNIT

# The metrics that are reported against each earlier period, with the kind of column that each applies to.
_REPORTED = {"psi": Column, "js": Column, "ks": NumericColumn, "mean_change_pct": NumericColumn}
_NO_PAST = Note("the earlier period has no profile on this baseline", [])


class LagComparisons(Statistic):
    """Detects a change since an earlier period, such as the same day of last week or the last three days.

    Formula: `psi`, `js`, `ks` and `mean_change_pct`, with the earlier period in the reference's place, are reported as
    `<metric>_vs_<period>`. They take the status of `rank_mean_vs_<period>`, which is the window's mean normal score
    less the earlier period's. That is charted where the reference was long enough to hold the earlier period too.

    >>> from datetime import timedelta
    >>> from driftloop.core.data.settings import LagComparison, MeasurementSettings
    >>> from driftloop.core.statistics.example import show
    >>> settings = MeasurementSettings(comparisons=(LagComparison("1w", lag=timedelta(7), span=timedelta(1)),))
    >>> last_week, today = {"age": [20, 30, 40, 50]}, {"age": [40, 40, 50, 50]}
    >>> show("comparisons", last_week, today, settings=settings, metrics=["ks_vs_1w", "rank_mean_vs_1w"])
    age ks_vs_1w = 0.5
    age rank_mean_vs_1w = 0.8
    """

    @cached_property
    def _reported(self) -> list[tuple[str, str]]:
        """Each column's name with each metric that is reported for it."""
        return [
            (column.name, metric)
            for column in self.schema.columns
            for metric, kind in _REPORTED.items()
            if isinstance(column, kind)
        ]

    @cached_property
    def _numeric(self) -> ProfileCells:
        return ProfileCells(self.schema, self.schema.mask(NumericColumn))

    def series(self) -> Iterator[Series]:
        """For each earlier period, the reported series and then the charted ones."""
        score_sds = np.sqrt(self.schema.sum_by_column(self.reference.bin_probabilities[0] * self.reference.scores**2))
        for comparison in self.reference.settings.comparisons:
            charted = _versus("rank_mean", comparison)
            for column, metric in self._reported:
                yield Series(segment="", column=column, metric=_versus(metric, comparison), follows=charted)
            for cell in self._numeric:
                sd = score_sds[cell.position]
                unit = max(sd, MIN_LOCATION_UNIT)
                yield Series(
                    segment="", column=cell.column, metric=charted, family="detector", center=0.0, sd=sd, unit=unit
                )

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Compare the window with each earlier period's merged profile."""
        current = data.profile
        for comparison in self.reference.settings.comparisons:
            past = self._past_profile(data, comparison)
            note = None if past.rows[0] else _NO_PAST
            compared = compare_profiles(Reference(self.schema, past), current)
            yield Block(
                keys=[("", column, _versus(metric, comparison)) for column, metric in self._reported],
                values=[compared["", column, metric] for column, metric in self._reported],
                sizes=current.rows[0],
                note=note,
            )
            change = self._mean_scores(current) - self._mean_scores(past)
            sizes = two_sample_size(current.present[:1], past.present[:1])
            yield self._numeric.block(_versus("rank_mean", comparison), change, sizes, note=note)

    def _past_profile(self, data: WindowData, comparison: LagComparison) -> Profile:
        empty = Profile.empty(self.schema)
        if data.resources is None or data.window is None:
            return empty
        return reduce(Profile.merge, data.resources.past(data.window, comparison), empty)

    def _mean_scores(self, profile: Profile) -> Floats:
        return ratio(self.schema.sum_by_column(profile.counts[:1] * self.reference.scores), profile.present[:1])


def _versus(metric: str, comparison: LagComparison) -> str:
    return f"{metric}_vs_{comparison.name}"
