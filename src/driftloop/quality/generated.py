"""Generates a Great Expectations suite from a baseline, to run on the user's own rows.

- Every column must exist.
- Nulls are limited, except in the label, which may be late.
- Numbers and booleans must keep their type.
- Numeric columns have a range, unless they are hidden or follow the calendar.
- Categorical columns have a value set, unless they are hidden, model versions or long-tailed, or follow the
  calendar. It leaves out any hidden level.

A sensitive column gets only the first two, since the baseline knows it only as masked groups.

Text and decimals get no type expectation. Great Expectations compares types by name, and no list of names covers
pandas' `str`, categories and decimals, or SQL's VARCHAR(n) and NUMERIC(p, s). When such a column is retyped,
its value set or its range fails.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from driftloop.core.baseline import Baseline
from driftloop.core.privacy.hashing import is_hidden
from driftloop.core.profiling.columns.base import Column, ColumnProfile
from driftloop.core.profiling.columns.categorical import MAX_LEVELS, CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.quality import tolerances
from driftloop.quality.raw_columns import RawColumn, RawType
from driftloop.quality.runner import gx

Expectation = gx.expectations.Expectation

# pandas' names, then SQL's. Integers and floats are one type here, since a null makes pandas read the one as the other.
_NUMBER_TYPES = (
    *("int", "int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64", "float", "float32"),
    *("Int32Dtype", "Int64Dtype", "Float32Dtype", "Float64Dtype"),
    *("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "REAL", "DOUBLE", "DOUBLE PRECISION", "FLOAT", "NUMERIC"),
)
_BOOLEAN_TYPES = ("bool", "BooleanDtype", "BOOLEAN")
# A column is long-tailed, and gets no value set, if it has more levels than a profile counts one by one,
# or if more of its rows than this can be expected to bring a new level.
_MAX_NEW_LEVEL_SHARE = 0.01


def build_suite(name: str, baseline: Baseline, raw_columns: Mapping[str, RawColumn]) -> gx.ExpectationSuite:
    """The suite for the given columns, which are keyed by the baseline's names for them."""
    schema, profile = baseline.reference.schema, baseline.reference.profile
    worst_missing_rates = tolerances.worst_missing_rates(baseline)
    expectations: list[Expectation] = []
    for column_name, raw in raw_columns.items():
        expectations.append(gx.expectations.ExpectColumnToExist(column=raw.name))
        if column_name == baseline.target.label:
            continue
        position = schema.index[column_name]
        column = _ColumnExpectations(
            raw=raw,
            reference=profile.column(schema, position),
            worst_missing_rate=worst_missing_rates.get(column_name, 0.0),
            batch_rows=tolerances.batch_rows(baseline),
        )
        expectations.extend(column.generate(schema.columns[position]))
    return gx.ExpectationSuite(name=name, expectations=expectations)


@dataclass(frozen=True)
class _ColumnExpectations:
    """Generates the expectations of one column's values, from what the reference showed of it."""

    raw: RawColumn
    reference: ColumnProfile
    worst_missing_rate: float
    batch_rows: float

    def generate(self, column: Column) -> Iterator[Expectation]:
        not_null = tolerances.mostly(self._missing_share(column), self.batch_rows)
        if not_null:
            yield gx.expectations.ExpectColumnValuesToNotBeNull(column=self.raw.name, mostly=not_null)
        if self.raw.sensitive or column.role == "version" or not self._present_rows:
            return
        # A batch in which the column is all null gives it an arbitrary type.
        has_reliable_type = not_null > 0
        match column:
            case NumericColumn():
                yield from self._of_numbers(column, has_reliable_type)
            case CategoricalColumn():
                yield from self._of_levels(column, has_reliable_type)

    def _of_numbers(self, column: NumericColumn, has_reliable_type: bool) -> Iterator[Expectation]:
        if self.reference.invalid:
            return  # the reference itself had words among its numbers, so a healthy batch may be read as text
        if has_reliable_type and self.raw.type is not RawType.DECIMAL:
            yield self._type_among(_NUMBER_TYPES)
        sketch = self.reference.sketch
        is_probability = column.role == "score" and sketch.within(0, 1)
        bounds = tolerances.Bounds(0.0, 1.0) if is_probability else tolerances.value_bounds(sketch)
        if bounds is None or column.hidden or column.calendar:
            return
        infinite_share = self.reference.nonfinite[0] / (self._present_rows + self.reference.nonfinite[0])
        if mostly := self._mostly_of_values(tolerances.share_outside(sketch, bounds) + infinite_share):
            yield gx.expectations.ExpectColumnValuesToBeBetween(
                column=self.raw.name, min_value=bounds.low, max_value=bounds.high, mostly=mostly
            )

    def _of_levels(self, column: CategoricalColumn, has_reliable_type: bool) -> Iterator[Expectation]:
        if not _has_a_value_set(column):
            return
        levels = sorted(level for level in column.levels if not is_hidden(level))
        if has_reliable_type and self.raw.holds_booleans(levels):
            yield self._type_among(_BOOLEAN_TYPES)
        elif has_reliable_type and self.raw.holds_numbers(levels) and self.raw.type is not RawType.DECIMAL:
            yield self._type_among(_NUMBER_TYPES)
        # The Good-Turing estimate: the next row has a new level about as often as a row had a level to itself.
        new_level_share = (self.reference.counts[0] == 1).sum() / self._present_rows
        value_set = self.raw.values_of(levels)
        hidden_rows = self.reference.counts[0, : column.rare_bin] @ list(map(is_hidden, column.levels))
        mostly = self._mostly_of_values(new_level_share + hidden_rows / self._present_rows)
        if new_level_share <= _MAX_NEW_LEVEL_SHARE and value_set and mostly:
            yield gx.expectations.ExpectColumnValuesToBeInSet(column=self.raw.name, value_set=value_set, mostly=mostly)

    def _type_among(self, type_names: tuple[str, ...]) -> Expectation:
        return gx.expectations.ExpectColumnValuesToBeInTypeList(column=self.raw.name, type_list=list(type_names))

    @property
    def _present_rows(self) -> int:
        """How many of the reference's rows had a usable value."""
        return int(self.reference.counts[0].sum())

    @property
    def _all_rows(self) -> int:
        return self._present_rows + int(self.reference.missing[0] + self.reference.nonfinite[0])

    def _missing_share(self, column: Column) -> float:
        """The highest share of nulls that the reference would have shown to a reader of the raw table."""
        if not self._all_rows:
            return 1.0
        share = max(self.worst_missing_rate, self.reference.missing[0] / self._all_rows)
        if isinstance(column, CategoricalColumn):
            level_counts = zip(column.levels[: column.rare_bin], self.reference.counts[0], strict=False)
            share += sum(count for level, count in level_counts if self.raw.reads_as_null(level)) / self._all_rows
        return float(share)

    def _mostly_of_values(self, reference_share: float) -> float:
        """`mostly` for an expectation that skips nulls, and so sees fewer rows."""
        return tolerances.mostly(float(reference_share), self.batch_rows * self._present_rows / self._all_rows)


def _has_a_value_set(column: CategoricalColumn) -> bool:
    """Calendar columns take new values as a matter of course."""
    has_few_levels = column.all_known and len(column.levels) <= MAX_LEVELS
    return has_few_levels and not column.hidden and not column.calendar
