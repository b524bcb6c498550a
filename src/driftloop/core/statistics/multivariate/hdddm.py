"""The statistic of the Hellinger distance drift detection method."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import chi2_effect
from driftloop.core.data.series import Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import attribution, two_sample_size
from driftloop.core.statistics.univariate.divergences import DivergenceCalculator

_KEYS = (("", "", "hdddm_excess"), ("", "", "hdddm"))


class HDDDM(Statistic):
    """Detects small shifts in many features at once.

    Source: Ditzler and Polikar, 2011. `hdddm` is the mean over features of the Hellinger distance, on the paper's
    scale of 0 to √2. The paper's threshold, on the change from one batch to the next, alarms on about one stationary
    batch in five. Here the reference stays fixed, and what is charted is `hdddm_excess`: the distances beyond what
    sampling alone would give, as an effect size.

    >>> from driftloop.core.statistics.example import show
    >>> reference = {"plan": ["free", "pro"] * 100, "region": ["north", "south"] * 100}
    >>> window = {"plan": ["free", "free", "free", "pro"] * 50, "region": ["north", "south"] * 100}
    >>> show("hdddm", reference, window, metrics=["hdddm"])
    hdddm = 0.13 (mostly in plan)
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._calculator = DivergenceCalculator(reference)
        self._is_feature = np.array([column.can_drift for column in self.schema.columns])

    def series(self) -> Iterator[Series]:
        yield Series(
            segment="",
            column="",
            metric="hdddm_excess",
            family="detector",
            center=0.0,
            sd=1.0,
            side=1,
            store_on_alarm_only=True,
        )
        yield Series(segment="", column="", metric="hdddm", follows="hdddm_excess")

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Pool the distances of the features that have values in both the window and the reference."""
        divergences, rows = self._calculator.compare(data.profile), data.profile.rows[0]
        features = np.flatnonzero(self._is_feature & np.isfinite(divergences.chi2[0]))
        if not len(features):
            yield Block.undefined(_KEYS, rows)
            return
        distances = divergences.hellinger[0, features]
        degrees_of_freedom = divergences.degrees_of_freedom[0, features]
        sizes = two_sample_size(data.profile.present[0, features], self.reference.profile.present[0, features])
        # Freeman and Tukey's form of chi-squared, which one row beyond the reference's range cannot inflate.
        chi2 = 8 * distances**2 * sizes
        excess = chi2_effect(chi2.sum(), degrees_of_freedom.sum(), rows)

        names = [self.schema.columns[position].name for position in features]
        note = attribution(names, np.nan_to_num(chi2_effect(chi2, degrees_of_freedom, rows)))
        values = np.array([excess, np.sqrt(2) * distances.mean()])
        yield Block(keys=_KEYS, values=values, sizes=rows, note=note if note.columns else None)
