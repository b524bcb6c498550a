"""HDDDM's statistic (Ditzler and Polikar, 2011): the mean over features of the Hellinger distance.

The paper's threshold, on the change from one batch to the next, alarms on about one stationary batch in five.
Here the reference stays fixed, and the chart is of the distance less what sampling alone would give.
"""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import chi2_effect, ratio
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.statistics.base import WindowData
from driftloop.core.statistics.univariate.divergences import Divergences


class HDDDM(Divergences):
    def series(self) -> Iterator[Series]:
        yield Series("", "", "hdddm_excess", "detector", center=0.0, sd=1.0, side=1, store_on_alarm_only=True)
        yield Series("", "", "hdddm", follows="hdddm_excess")

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        values, freedom = self.compute(observed.profile)
        features = np.array([column.role == "feature" for column in self.schema.columns]) & np.isfinite(
            values["chi2"][0]
        )
        rows, distances = observed.profile.rows[0], values["hellinger"][0, features]
        if not features.any():
            yield MetricValues.of([np.nan, np.nan], rows)
            return
        # Freeman and Tukey's form of chi-squared, which one row beyond the reference's range cannot inflate.
        ours, theirs = (profile.present[0, features] * 1.0 for profile in (observed.profile, self.reference.profile))
        chi2, freedom = 8 * distances**2 * ours * theirs / (ours + theirs), freedom[0, features]
        excess = np.nan_to_num(chi2_effect(chi2, freedom, rows))
        names = [self.schema.columns[position].name for position in np.flatnonzero(features)]
        columns = [
            names[index] for index in np.argsort(-excess, kind="stable")[:3] if excess[index] >= excess.max() / 2
        ]
        note = Note(f"mostly in {', '.join(columns)}", columns) if columns else None
        yield MetricValues.of(chi2_effect(chi2.sum(), freedom.sum(), rows), rows, note=note)
        yield MetricValues.of(ratio(2**0.5 * distances.sum(), len(distances)), rows, note=note)  # the paper's scale
