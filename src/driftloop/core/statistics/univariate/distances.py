"""Kolmogorov-Smirnov and Wasserstein distances, which need no bins."""

from collections.abc import Iterator

import numpy as np
from scipy.special import kolmogorov

from driftloop.core.data.arrays import ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.statistics.base import Statistic, WindowData


class Distances(Statistic):
    def series(self) -> Iterator[Series]:
        for metric in ("ks", "wasserstein"):
            for segment, column, (_, position) in self.named(self.cells(self.schema.numeric)):
                yield Series(segment, column, metric, unavailable_reason=self.reference.unavailable_reasons[position])

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        numeric = self.schema.numeric
        ks, wasserstein = np.full((2, numeric.sum()), np.nan)
        for index, position in enumerate(np.flatnonzero(numeric)):
            current, usual = observed.profile.sketches[position], self.reference.profile.sketches[position]
            if current.count and usual.count:
                ks[index], wasserstein[index] = current.ks(usual), current.wasserstein(usual)
        rows, usual_rows = observed.profile.present[0, numeric], self.reference.profile.present[0, numeric]
        # Kolmogorov's limit, with the usual correction for a finite sample.
        root = np.sqrt(ratio(rows * usual_rows.astype(float), rows + usual_rows))
        yield MetricValues.of(ks, rows, kolmogorov(ks * root + ratio(1, 6 * root)))
        yield MetricValues.of(wasserstein, rows)
