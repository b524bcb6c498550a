"""The window against a lagged or rolling period, from stored profiles."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from driftloop.core.data.arrays import ratio
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Statistic, WindowData
from driftloop.core.statistics.statistic_set import between

_OF_ALL, _OF_NUMBERS = ("psi", "js"), ("ks", "mean_change_pct")


class LagComparisons(Statistic):
    """`rank_mean_vs_...` is charted where the reference was long enough to hold the earlier period too."""

    def _reported(self) -> Iterator[tuple[str, str]]:
        for column in self.schema.columns:
            yield from ((column.name, metric) for metric in _OF_ALL + _OF_NUMBERS * column.numeric)

    def series(self) -> Iterator[Series]:
        spread = np.sqrt(self.schema.total(self.reference.chances[0] * self.reference.scores**2))
        for comparison in self.reference.settings.comparisons:
            charted = f"rank_mean_vs_{comparison.name}"
            for name, metric in self._reported():
                yield Series("", name, f"{metric}_vs_{comparison.name}", follows=charted)
            for _, name, (_, position) in self.named(self.cells(self.schema.numeric)):
                yield Series(
                    "", name, charted, "detector", center=0.0, sd=spread[position], unit=max(spread[position], 0.25)
                )

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        schema, now = self.schema, observed.profile
        for comparison in self.reference.settings.comparisons:
            found = (
                observed.resources.past(observed.window, comparison) if observed.resources and observed.window else []
            )
            past = reduce(Profile.merge, found, Profile.empty(schema))
            note = None if past.rows[0] else Note("the earlier period has no profile on this baseline", [])
            values = between(Reference(schema, past), now)
            yield from (MetricValues.of(values["", *key], now.rows[0], note=note) for key in self._reported())
            means = [ratio(schema.total(p.counts[0] * self.reference.scores), p.present[0]) for p in (now, past)]
            sizes = ratio(now.present[0] * past.present[0].astype(float), now.present[0] + past.present[0], 0)
            for position in np.flatnonzero(schema.numeric):
                yield MetricValues.of(means[0][position] - means[1][position], sizes[position], note=note)
