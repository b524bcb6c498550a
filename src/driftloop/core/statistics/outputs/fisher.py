"""Exact tests of each class's count against the reference's, which serves as the validation set.

A p-value under 0.01 is a warning. What is charted, and can alarm, is the log odds ratio.
"""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from driftloop.core.data.series import MetricValues, Series
from driftloop.core.statistics.base import WindowData
from driftloop.core.statistics.outputs.class_ratio import OfClasses

ALPHA = 0.01
TOLERATED_ODDS = 1.25


class Fisher(OfClasses):
    metric: ClassVar[str] = "fisher"

    def series(self) -> Iterator[Series]:
        for column, names, counts, rows in self.classes(self.reference.profile):
            for name, share in zip(names, counts / rows, strict=True):
                sd = (share * (1 - share)) ** -0.5
                yield Series(
                    "", column, f"{self.metric}:{name}", "share", "mean", 0.0, sd, (2 * share - 1) * sd, sd, alpha=ALPHA
                )

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        both = zip(self.classes(observed.profile), self.classes(self.reference.profile), strict=True)
        for (_, _, counts, rows), (_, _, usual, usual_rows) in both:
            odds = (counts + 0.5) * (usual_rows - usual + 0.5) / ((rows - counts + 0.5) * (usual + 0.5))
            p_values = [
                self.p_value(int(count), rows, int(other), usual_rows)
                for count, other in zip(counts, usual, strict=True)
            ]
            yield MetricValues.of(np.log(odds) if rows else odds * np.nan, rows, p_values)

    @staticmethod
    def p_value(count: int, rows: int, usual: int, usual_rows: int) -> float:
        from scipy.stats import fisher_exact

        return float(fisher_exact([[count, rows - count], [usual, usual_rows - usual]]).pvalue)


class NoncentralFisher(Fisher):
    """Tests that the odds are within a factor of 1.25, so that a large window does not fail on a trifle."""

    metric = "noncentral_fisher"

    @staticmethod
    def p_value(count: int, rows: int, usual: int, usual_rows: int) -> float:
        # Fisher's noncentral hypergeometric law. SciPy's takes seconds on counts in the hundreds of thousands.
        total = count + usual
        support = np.arange(max(0, total - usual_rows), min(total, rows) + 1)
        ways = -sum(gammaln(n + 1) for n in (support, rows - support, total - support, usual_rows - total + support))
        tails = []
        for odds, beyond in ((TOLERATED_ODDS, support >= count), (1 / TOLERATED_ODDS, support <= count)):
            logs = ways + support * np.log(odds)
            weights = np.exp(logs - logs.max())
            tails.append(weights[beyond].sum() / weights.sum())
        return float(min(2 * min(tails), 1))
