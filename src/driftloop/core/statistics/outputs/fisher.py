"""Exact tests of each class's count against the reference's, which serves as the validation set."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from driftloop.core.data.arrays import Bools, Floats
from driftloop.core.data.series import Series
from driftloop.core.statistics.base import Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.outputs.classes import ClassTable, class_tables

ALPHA = 0.01
TOLERATED_ODDS = 1.25


class Fisher(Statistic):
    """Detects a class of predictions or labels that is more or less common than in the reference.

    Formula: `fisher:<class>` = the log of the class's odds in the window over its odds in the reference, with half a
    row added to each count. That is charted, and can alarm. Its p-value is from Fisher's exact test of the 2 by 2
    table, and one under 0.01 is a warning.

    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"label": ["ok"] * 90 + ["fraud"] * 10}, {"label": ["ok"] * 70 + ["fraud"] * 30}
    >>> show("fisher", reference, window)
    label fisher:ok = -1.32 (p = 0.00065)
    label fisher:fraud = 1.32 (p = 0.00065)
    """

    metric: ClassVar[str] = "fisher"

    def series(self) -> Iterator[Series]:
        """A series for each class, with the sd and skew that one row gives the log odds of its share."""
        for table in class_tables(self.schema, self.reference.profile):
            for name, share in zip(table.classes, table.counts / table.rows, strict=True):
                sd = (share * (1 - share)) ** -0.5
                yield Series(
                    segment="",
                    column=table.column,
                    metric=f"{self.metric}:{name}",
                    family="share",
                    center=0.0,
                    sd=sd,
                    skew=(2 * share - 1) * sd,
                    unit=sd,
                    alpha=ALPHA,
                )

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Test each class against all the others."""
        reference_tables = class_tables(self.schema, self.reference.profile)
        for table, reference in zip(class_tables(self.schema, data.profile), reference_tables, strict=True):
            keys = [("", table.column, f"{self.metric}:{name}") for name in table.classes]
            if not table.rows:
                yield Block.undefined(keys)
                continue
            p_values = [
                self.p_value(int(count), table.rows, int(reference_count), reference.rows)
                for count, reference_count in zip(table.counts, reference.counts, strict=True)
            ]
            yield Block(keys=keys, values=np.log(_odds(table) / _odds(reference)), sizes=table.rows, p_values=p_values)

    @staticmethod
    def p_value(count: int, rows: int, reference_count: int, reference_rows: int) -> float:
        """The two-sided p-value of `count` in `rows`, against `reference_count` in `reference_rows`."""
        from scipy.stats import fisher_exact  # slow to import

        table = [[count, rows - count], [reference_count, reference_rows - reference_count]]
        return float(fisher_exact(table).pvalue)


class NoncentralFisher(Fisher):
    """Detects a class whose odds differ from the reference's by more than a factor of 1.25.

    Unlike `Fisher`, it does not warn of a trivial change just because the window is large.

    Formula: the value is `Fisher`'s. The p-value is twice the smaller of two tails of Fisher's noncentral
    hypergeometric distribution: the upper one at an odds ratio of 1.25, and the lower one at 1 / 1.25.

    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"label": ["ok"] * 9000 + ["fraud"] * 1000}, {"label": ["ok"] * 8850 + ["fraud"] * 1150}
    >>> show("fisher", reference, window, metrics=["fisher:fraud"])
    label fisher:fraud = 0.16 (p = 0.00067)
    >>> show("noncentral_fisher", reference, window, metrics=["noncentral_fisher:fraud"])
    label noncentral_fisher:fraud = 0.16 (p = 1)
    """

    metric = "noncentral_fisher"

    @staticmethod
    def p_value(count: int, rows: int, reference_count: int, reference_rows: int) -> float:
        # SciPy's nchypergeom_fisher takes seconds on counts in the hundreds of thousands.
        total = count + reference_count
        possible = np.arange(max(0, total - reference_rows), min(total, rows) + 1)  # the window's counts
        table_cells = (possible, rows - possible, total - possible, reference_rows - total + possible)
        log_ways = -sum(gammaln(cell + 1) for cell in table_cells)  # of making each table, up to a constant
        upper_tail = _probability(log_ways + possible * np.log(TOLERATED_ODDS), possible >= count)
        lower_tail = _probability(log_ways - possible * np.log(TOLERATED_ODDS), possible <= count)
        return min(2 * min(upper_tail, lower_tail), 1.0)


def _odds(table: ClassTable) -> Floats:
    return (table.counts + 0.5) / (table.rows - table.counts + 0.5)


def _probability(log_weights: Floats, event: Bools) -> float:
    """The share of the total weight that the event's outcomes have."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights[event].sum() / weights.sum())
