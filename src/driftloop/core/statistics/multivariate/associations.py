"""How a categorical feature goes with each other feature."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, chi2_effect, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.formatting import format_share
from driftloop.core.data.series import Note, Series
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
# Notes are stored with every window, so only the few pairs that might alarm get one.
_NOTED_Z = 1.5
_MAX_NOTES = 20
_SHORTFALL_WEIGHT = 0.5  # a note names a cell that lacks rows only if it fits twice as badly as any with too many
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
    >>> show("associations", reference=unrelated, window=tied)  # doctest: +NORMALIZE_WHITESPACE
    plan association_change:region = 0.72 (region was north in 100% of rows with plan=free and 0% of the others,
        against 50% and 50% in the reference)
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
        expected = _scale_to_margins(self.fitted["tables"] + 0.5, tables)
        change = np.where(rows >= _MIN_ROWS, _association_change(tables, expected, self.fitted["tables"]), np.nan)
        stand_out = np.flatnonzero(change * np.sqrt(rows) >= _NOTED_Z)
        noted = stand_out[np.argsort(-change[stand_out], kind="stable")[:_MAX_NOTES]].tolist()
        is_sampled = len(data.sample) < data.profile.rows[0]
        notes = {pair: self._note(pair, tables[pair], expected[pair], is_sampled) for pair in noted}
        yield Block(keys=self._change_keys, values=change, sizes=rows, notes=notes)
        yield Block(keys=self._strength_keys, values=_cramers_v(tables), sizes=rows)

    def _note(self, pair: int, table: Floats, expected: Floats, is_sampled: bool) -> Note:
        """The cell that fits worst, as a share of its level's rows and of the others', now and in the reference."""
        first, second = self.fitted["pairs"][pair].tolist()
        usual = self.fitted["tables"][pair]
        level, group = _worst_cell(table, expected, usual)
        columns, scores_of = self.schema.columns, self.reference.scores_of
        rows_with = f"{columns[first].name}={columns[first].describe_group(scores_of(first), _GROUPS, level)}"
        values = columns[second].describe_group(scores_of(second), _GROUPS, group)
        now, before = _shares_in_group(table, level, group), _shares_in_group(usual, level, group)
        about = "about " if is_sampled else ""
        return Note(
            f"{columns[second].name} was {values} in {about}{now[0]} of rows with {rows_with} and {now[1]} of the "
            f"others, against {before[0]} and {before[1]} in the reference",
            [],
        )


def _worst_cell(table: Floats, expected: Floats, reference_table: Floats) -> tuple[int, int]:
    """The level and group with the largest residual. Of the first feature, only single levels count."""
    residuals = (table - expected) / np.sqrt(np.maximum(expected, _MIN_EXPECTED))
    weights = np.where(residuals > 0, residuals, -residuals * _SHORTFALL_WEIGHT)
    is_named_level = (np.arange(_GROUPS) < _GROUPS - 1) & table.any(axis=1) & reference_table.any(axis=1)
    is_candidate = is_named_level[:, np.newaxis] & (table + reference_table).any(axis=0)
    level, group = np.unravel_index(np.argmax(np.where(is_candidate, weights, -1)), table.shape)
    return int(level), int(group)


def _shares_in_group(table: Floats, level: int, group: int) -> list[str]:
    """How much of one level's rows are in the group, and how much of all the other levels' rows."""
    rows = np.array([table[level], table.sum(axis=0) - table[level]])
    return [format_share(share) for share in ratio(rows[:, group], rows.sum(axis=1), 0)]


def _choose_pairs(reference: Reference) -> Ints:
    """Positions of features: pairs of categorical ones first, and then a categorical with a numeric one."""
    schema = reference.schema
    features = {
        position
        for position, column in enumerate(schema.columns)
        if column.can_drift and not reference.unavailable_reasons[position]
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


def _association_change(tables: Floats, expected: Floats, reference_tables: Floats) -> Floats:
    """The misfit of each table to what the reference's association leads one to expect, as an effect size."""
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
