"""Change in how a categorical feature goes with each other feature, whatever their own shares do."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, chi2_effect, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData

MAX_PAIRS = 500
_GROUPS = 6  # the commonest levels and the rest; or thirds of a number
_CUTS = np.array([-0.43, 0.43])
_LEAST_ROWS = 100
_FIT_ROWS = 50_000


class Associations(Statistic):
    """The reference's two-way table is scaled to the window's margins; what then differs is the association.

    `association_change` is that misfit as an effect size. `cramers_v` is the window's own strength of association.
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        columns = reference.schema.columns
        features = [
            p for p, column in enumerate(columns) if column.role == "feature" and not reference.unavailable_reasons[p]
        ]
        levelled = [p for p in features if len(columns[p].levels) > 1][:40]
        pairs = [(a, b) for a in levelled for b in levelled if a < b]
        pairs += [(a, b) for b in features if columns[b].numeric for a in levelled]
        chosen = np.array(pairs[:MAX_PAIRS], np.int64).reshape(-1, 2)
        return {"pairs": chosen, "tables": _tables(reference, Chunk(sample.table.slice(0, _FIT_ROWS)), chosen)}

    def series(self) -> Iterator[Series]:
        names = [[self.schema.columns[position].name for position in pair] for pair in self.fitted["pairs"]]
        for first, second in names:
            yield Series(
                "",
                first,
                f"association_change:{second}",
                "multivariate",
                center=0.0,
                sd=1.0,
                side=1,
                store_on_alarm_only=True,
                partner=second,
            )
        for (first, second), usual in zip(names, _cramers_v(self.fitted["tables"]), strict=True):
            yield Series(
                "",
                first,
                f"cramers_v:{second}",
                center=usual,
                store_on_alarm_only=True,
                follows=f"association_change:{second}",
            )

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        tables, usual = _tables(self.reference, observed.sample, self.fitted["pairs"]), self.fitted["tables"]
        rows, expected = tables.sum((1, 2)), usual + 0.5
        for axis in (1, 2) * 8:  # iterative proportional fitting
            expected = expected * ratio(tables.sum(axis, keepdims=True), expected.sum(axis, keepdims=True), 0)
        # Counting thin cells as if they were fuller keeps one stray row from looking like a change.
        misfit = ((tables - expected) ** 2 / np.maximum(expected, 3)).sum((1, 2))
        sides = [np.count_nonzero(tables.sum(axis), axis=1) for axis in (1, 2)]
        freedom = (
            (sides[0] - 1) * (sides[1] - 1) * ratio(np.minimum(expected / 3, 1).sum((1, 2)), sides[0] * sides[1], 0)
        )
        effect = chi2_effect(misfit / (1 + ratio(rows, usual.sum((1, 2)), 0)), freedom, rows)
        yield MetricValues.of(np.where(rows >= _LEAST_ROWS, effect, np.nan), rows)
        yield MetricValues.of(_cramers_v(tables), rows)


def _tables(reference: Reference, sample: Chunk, pairs: Ints) -> Floats:
    groups = {}
    for position in np.unique(pairs).tolist():
        column = reference.schema.columns[position]
        scores = reference.scores[reference.schema.bins(position)]
        of_bin = np.searchsorted(_CUTS, scores) if column.numeric else np.minimum(np.arange(column.width), _GROUPS - 1)
        groups[position] = np.append(of_bin, _GROUPS)[
            column.bin_rows(sample)
        ]  # missing values go in a row that is dropped
    size = _GROUPS + 1
    counts = [
        np.bincount(groups[first] * size + groups[second], minlength=size * size) for first, second in pairs.tolist()
    ]
    return np.array(counts, float).reshape(-1, size, size)[:, :-1, :-1]


def _cramers_v(tables: Floats) -> Floats:
    across, down = tables.sum(1, keepdims=True), tables.sum(2, keepdims=True)
    smaller = np.minimum(np.count_nonzero(across, axis=(1, 2)), np.count_nonzero(down, axis=(1, 2)))
    return np.sqrt(ratio(np.maximum(ratio(tables**2, across * down, 0).sum((1, 2)) - 1, 0), np.maximum(smaller - 1, 0)))
