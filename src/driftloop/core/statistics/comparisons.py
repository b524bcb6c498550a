"""The window against a lagged or rolling period, from stored profiles."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from driftloop.core.arrays import ratio
from driftloop.core.profile import Profile
from driftloop.core.reference import Reference
from driftloop.core.series import Note, Readings, Series
from driftloop.core.statistics.base import Observed, Statistic
from driftloop.core.statistics.meter import between

_OF_ALL, _OF_NUMBERS = ("psi", "js"), ("ks", "mean_change_pct")


class Comparisons(Statistic):
    """`rank_mean_vs_...` is charted where the reference was long enough to hold the earlier period too."""

    def _reported(self) -> Iterator[tuple[str, str]]:
        for column in self.grid.columns:
            yield from ((column.name, metric) for metric in _OF_ALL + _OF_NUMBERS * column.numeric)

    def series(self) -> Iterator[Series]:
        spread = np.sqrt(self.grid.total(self.reference.chances[0] * self.reference.scores**2))
        for comparison in self.reference.setup.comparisons:
            charted = f"rank_mean_vs_{comparison.name}"
            for name, metric in self._reported():
                yield Series("", name, f"{metric}_vs_{comparison.name}", follows=charted)
            for _, name, (_, position) in self.named(self.cells(self.grid.numeric)):
                yield Series(
                    "", name, charted, "detector", center=0.0, sd=spread[position], unit=max(spread[position], 0.25)
                )

    def measure(self, observed: Observed) -> Iterator[Readings]:
        grid, now = self.grid, observed.profile
        for comparison in self.reference.setup.comparisons:
            found = observed.outside.past(observed.window, comparison) if observed.outside and observed.window else []
            past = reduce(Profile.merge, found, Profile.empty(grid))
            note = None if past.rows[0] else Note("the earlier period has no profile on this baseline", [])
            values = between(Reference(grid, past), now)
            yield from (Readings.of(values["", *key], now.rows[0], note=note) for key in self._reported())
            means = [ratio(grid.total(p.counts[0] * self.reference.scores), p.present[0]) for p in (now, past)]
            sizes = ratio(now.present[0] * past.present[0].astype(float), now.present[0] + past.present[0], 0)
            for position in np.flatnonzero(grid.numeric):
                yield Readings.of(means[0][position] - means[1][position], sizes[position], note=note)
