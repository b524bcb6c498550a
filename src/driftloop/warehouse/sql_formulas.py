"""Formulas over a row's numbers as SQL, in DuckDB's dialect, from which the other dialects are transpiled."""

import numpy as np

from driftloop.core.profiling.formulas import Term

_LARGEST = float(np.finfo(float).max)


def double_literal(value: float) -> str:
    """With an exponent, so that it is read as a double and not as a decimal."""
    return f"({np.format_float_scientific(np.clip(value, -_LARGEST, _LARGEST), trim='0')})"


def is_finite(sql: str) -> str:
    """Whether a warehouse sorts NaN last or makes it compare false, it fails this."""
    return f"({sql} >= {double_literal(-_LARGEST)} AND {sql} <= {double_literal(_LARGEST)})"


class Sql:
    """An SQL expression that Python's operators combine."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def __add__(self, other: Term) -> "Sql":
        return Sql(f"({self} + {other})")

    def __sub__(self, other: Term) -> "Sql":
        return Sql(f"({self} - {other})")

    def __rsub__(self, other: Term) -> "Sql":
        return Sql(f"({other} - {self})")

    def __mul__(self, other: Term) -> "Sql":
        return Sql(f"({self} * {other})")

    def __gt__(self, other: Term) -> "Sql":
        return Sql(f"({self} > {other})")

    def __le__(self, other: Term) -> "Sql":
        return Sql(f"({self} <= {other})")

    def __and__(self, other: Term) -> "Sql":
        return Sql(f"({self} AND {other})")

    def __or__(self, other: Term) -> "Sql":
        return Sql(f"({self} OR {other})")

    def __invert__(self) -> "Sql":
        return Sql(f"(NOT {self})")


class SqlOperations:
    """`core.profiling.formulas.Operations` on SQL expressions, in which NULL is no value."""

    def constant(self, value: float) -> Sql:
        return Sql(double_literal(value))

    def equal(self, first: Term, second: Term) -> Sql:
        return Sql(f"({first} = {second})")

    def greatest(self, terms: list[Term]) -> Sql:
        return Sql(f"GREATEST({', '.join(map(str, terms))})")

    def absolute(self, term: Term) -> Sql:
        return Sql(f"ABS({term})")

    def is_finite(self, term: Term) -> Sql:
        return Sql(is_finite(str(term)))

    def is_missing(self, term: Term) -> Sql:
        """No SQL that every warehouse shares tells NaN from infinity, so here both are missing."""
        return Sql(f"(NOT COALESCE({self.is_finite(term)}, FALSE))")

    def where(self, condition: Term, then: Term, otherwise: Term | None = None) -> Sql:
        else_clause = "" if otherwise is None else f" ELSE {otherwise}"
        return Sql(f"CASE WHEN {condition} THEN {then}{else_clause} END")
