"""Kolmogorov-Smirnov and Wasserstein distances, which need no bins."""

from collections.abc import Iterator

import numpy as np
from scipy.special import kolmogorov

from driftloop.core.arrays import ratio
from driftloop.core.series import Readings, Series
from driftloop.core.statistics.base import Observed, Statistic


class Distances(Statistic):
    def series(self) -> Iterator[Series]:
        for metric in ("ks", "wasserstein"):
            for segment, column, (_, position) in self.named(self.cells(self.grid.numeric)):
                yield Series(segment, column, metric, blind=self.reference.blind[position])

    def measure(self, observed: Observed) -> Iterator[Readings]:
        numeric = self.grid.numeric
        ks, wasserstein = np.full((2, numeric.sum()), np.nan)
        for index, position in enumerate(np.flatnonzero(numeric)):
            current, usual = observed.profile.summaries[position], self.reference.profile.summaries[position]
            if current.count and usual.count:
                ks[index], wasserstein[index] = current.ks(usual), current.wasserstein(usual)
        rows, usual_rows = observed.profile.present[0, numeric], self.reference.profile.present[0, numeric]
        # Kolmogorov's limit, with the usual correction for a finite sample.
        root = np.sqrt(ratio(rows * usual_rows.astype(float), rows + usual_rows))
        yield Readings.of(ks, rows, kolmogorov(ks * root + ratio(1, 6 * root)))
        yield Readings.of(wasserstein, rows)
