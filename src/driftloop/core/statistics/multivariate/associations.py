"""How a categorical feature goes with each other feature."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, chi2_effect, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Series
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import head

# These three bound the cost.
MAX_PAIRS = 500
_MAX_CATEGORICAL_FEATURES = 40
_FIT_ROWS = 50_000

_GROUPS = 6  # on each side of a table; with more, a sample would leave most cells thin
_MIN_ROWS = 100  # with fewer, the misfit is too far from chi-squared to chart
_MIN_EXPECTED = 3  # a thinner cell counts as this full, so that one stray row does not look like a change
_FITTING_ROUNDS = 8
_WHOLE_TABLE = (1, 2)  # the axes of one table, in an array of tables


class Associations(Statistic):
    """Detects a change in how a categorical feature goes with another feature, whatever their own shares do.

    Formula: each pair has a contingency table, of the most common levels or of a number's thirds. Iterative
    proportional fitting scales the reference's table to the window's margins, so that only the association can still
    differ. `association_change:<other>` is Pearson's chi-squared of that misfit, as an effect size. `cramers_v:<other>`
    is the window's own strength of association, √(chi-squared / (n (the table's shorter side - 1))).

    >>> from driftloop.core.statistics.example import show
    >>> plan = ["free", "pro"] * 100
    >>> unrelated = {"plan": plan, "region": ["north"] * 100 + ["south"] * 100}
    >>> tied = {"plan": plan, "region": ["north", "south"] * 100}
    >>> show("associations", reference=unrelated, window=tied)
    plan association_change:region = 0.72
    plan cramers_v:region = 1
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        pairs = _choose_pairs(reference)
        return {"pairs": pairs, "tables": _contingency_tables(reference, head(sample, _FIT_ROWS), pairs)}

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        columns = self.schema.columns
        self._names = [(columns[first].name, columns[second].name) for first, second in fitted["pairs"].tolist()]
        self._change_keys = tuple(("", first, f"association_change:{second}") for first, second in self._names)
        self._strength_keys = tuple(("", first, f"cramers_v:{second}") for first, second in self._names)

    def series(self) -> Iterator[Series]:
        """Every pair's change, which is charted, and then every pair's strength, which takes its status."""
        for first, second in self._names:
            yield Series(
                segment="",
                column=first,
                metric=f"association_change:{second}",
                family="multivariate",
                center=0.0,
                sd=1.0,
                side=1,
                store_on_alarm_only=True,
                partner=second,
            )
        for (first, second), strength in zip(self._names, _cramers_v(self.fitted["tables"]), strict=True):
            yield Series(
                segment="",
                column=first,
                metric=f"cramers_v:{second}",
                center=strength,
                store_on_alarm_only=True,
                follows=f"association_change:{second}",
            )

    def measure(self, data: WindowData) -> Iterator[Block]:
        tables = _contingency_tables(self.reference, data.sample, self.fitted["pairs"])
        rows = tables.sum(_WHOLE_TABLE)
        change = np.where(rows >= _MIN_ROWS, _association_change(tables, self.fitted["tables"]), np.nan)
        yield Block(keys=self._change_keys, values=change, sizes=rows)
        yield Block(keys=self._strength_keys, values=_cramers_v(tables), sizes=rows)


def _choose_pairs(reference: Reference) -> Ints:
    """Positions of features: pairs of categorical ones first, and then a categorical with a numeric one."""
    schema = reference.schema
    features = {
        position
        for position, column in enumerate(schema.columns)
        if column.role == "feature" and not reference.unavailable_reasons[position]
    }
    numeric = [position for position, _ in schema.columns_of(NumericColumn) if position in features]
    categorical = [
        position
        for position, column in schema.columns_of(CategoricalColumn)
        if position in features and len(column.levels) > 1
    ]
    categorical = categorical[:_MAX_CATEGORICAL_FEATURES]
    pairs = list(combinations(categorical, 2))
    pairs += [(first, second) for second in numeric for first in categorical]
    return np.array(pairs[:MAX_PAIRS], np.int64).reshape(-1, 2)


def _contingency_tables(reference: Reference, sample: Chunk, pairs: Ints) -> Floats:
    """For each pair, the rows by the first feature's group and the second's. Rows that lack either are left out."""
    missing_group = _GROUPS
    groups: dict[int, Ints] = {}
    for position in np.unique(pairs).tolist():
        column = reference.schema.columns[position]
        group_of_bin = np.append(column.group_bins(reference.scores_of(position), _GROUPS), missing_group)
        groups[position] = group_of_bin[column.bin_rows(sample)]
    side = _GROUPS + 1
    counts = [np.bincount(groups[first] * side + groups[second], minlength=side**2) for first, second in pairs.tolist()]
    return np.array(counts, float).reshape(-1, side, side)[:, :missing_group, :missing_group]


def _association_change(tables: Floats, reference_tables: Floats) -> Floats:
    """The misfit of each table to the reference's association, as an effect size."""
    expected = _scale_to_margins(reference_tables + 0.5, tables)
    chi2 = ((tables - expected) ** 2 / np.maximum(expected, _MIN_EXPECTED)).sum(_WHOLE_TABLE)
    # A thin cell adds less than its full share to chi-squared, and so to the degrees of freedom.
    height, width = _occupied_shape(tables)
    fullness = ratio(np.minimum(expected / _MIN_EXPECTED, 1).sum(_WHOLE_TABLE), height * width, 0)
    degrees_of_freedom = (height - 1) * (width - 1) * fullness
    # The reference's table is a sample too, which inflates chi-squared by 1 + n / m.
    rows = tables.sum(_WHOLE_TABLE)
    inflation = 1 + ratio(rows, reference_tables.sum(_WHOLE_TABLE), 0)
    return chi2_effect(chi2 / inflation, degrees_of_freedom, rows)


def _scale_to_margins(tables: Floats, targets: Floats) -> Floats:
    """Iterative proportional fitting: give each table its target's totals on both sides, keeping its odds ratios."""
    margins = {axis: targets.sum(axis, keepdims=True) for axis in _WHOLE_TABLE}
    for _ in range(_FITTING_ROUNDS):
        for axis, margin in margins.items():
            tables = tables * ratio(margin, tables.sum(axis, keepdims=True), 0)
    return tables


def _occupied_shape(tables: Floats) -> tuple[Ints, Ints]:
    """How many rows of each table, and how many columns, are not empty."""
    return np.count_nonzero(tables.sum(axis=2), axis=1), np.count_nonzero(tables.sum(axis=1), axis=1)


def _cramers_v(tables: Floats) -> Floats:
    margin_products = tables.sum(axis=1, keepdims=True) * tables.sum(axis=2, keepdims=True)
    chi2_per_row = np.maximum(ratio(tables**2, margin_products, 0).sum(_WHOLE_TABLE) - 1, 0)
    shorter_side = np.minimum(*_occupied_shape(tables))
    return np.sqrt(ratio(chi2_per_row, np.maximum(shorter_side - 1, 0)))
