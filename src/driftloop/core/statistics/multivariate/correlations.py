"""Correlation between each pair of numeric features, on normal scores of the bounded sample."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData

MAX_PAIRS = 8_000  # beyond this, the most correlated are kept
_LEAST_ROWS = 20


class Correlations(Statistic):
    """Pearson's r as Fisher's z (its inverse hyperbolic tangent), whose noise does not depend on r."""

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        schema = reference.schema
        # Where one value fills most rows, a correlation rests on the few others and is far from normal.
        varied = np.maximum.reduceat(reference.chances[0], schema.offsets[:-1]) < 0.8
        positions = [p for p, c in enumerate(schema.columns) if c.numeric and c.role == "feature" and varied[p]]
        scores = reference.row_scores(sample, positions)
        first, second = np.triu_indices(len(positions), 1)
        usual = _fisher(scores)[0][first, second]
        keep = np.sort(np.argsort(-np.abs(np.nan_to_num(usual)), kind="stable")[:MAX_PAIRS])
        keep = keep[np.abs(usual[keep]) < np.arctanh(0.995)]  # copies of each other tell nothing twice
        return {
            "positions": np.array(positions, int),
            "first": first[keep],
            "second": second[keep],
            "usual": usual[keep],
        }

    def series(self) -> Iterator[Series]:
        names = [self.schema.columns[position].name for position in self.fitted["positions"]]
        for first, second, usual in zip(self.fitted["first"], self.fitted["second"], self.fitted["usual"], strict=True):
            yield Series(
                "", names[first], f"correlation:{names[second]}", "multivariate", center=usual, sd=1.0,
                unit=1.5 * np.cosh(usual), store_on_alarm_only=True, partner=names[second],
            )  # fmt: skip

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        fisher, rows = _fisher(self.reference.row_scores(observed.sample, self.fitted["positions"].tolist()))
        pairs = self.fitted["first"], self.fitted["second"]
        yield MetricValues.of(fisher[pairs], np.maximum(rows[pairs] - 3, 0))


def _fisher(scores: Floats) -> tuple[Floats, Floats]:
    """Fisher's z for every pair, over the rows where both have a value, and how many those are."""
    known = np.isfinite(scores).astype(float)
    values = np.nan_to_num(scores)
    rows, sums = known @ known.T, values @ known.T
    spread = (values * values) @ known.T - ratio(sums * sums, rows)
    spread = np.where(spread > 1e-9 * rows, spread, np.nan)
    r = (values @ values.T - ratio(sums * sums.T, rows)) / np.sqrt(spread * spread.T)
    return np.where(rows >= _LEAST_ROWS, np.arctanh(np.clip(r, -0.999, 0.999)), np.nan), rows
