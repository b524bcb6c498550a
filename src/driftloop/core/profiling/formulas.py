"""The operations from which a formula over a row's numbers is built.

A formula is written once, with these and Python's operators. Given arrays, it computes its values; given the
warehouse's `SqlOperations`, it builds the SQL for them.
"""

from typing import Any, Protocol

import numpy as np

from driftloop.core.data.arrays import Array

Term = Any  # an array, an SQL expression or a plain number


class Operations(Protocol):
    """What a formula needs beyond arithmetic, `>`, `<=`, `&` and `|`."""

    def constant(self, value: float) -> Term: ...

    def equal(self, first: Term, second: Term) -> Term: ...

    def greatest(self, terms: list[Term]) -> Term: ...

    def absolute(self, term: Term) -> Term: ...

    def is_finite(self, term: Term) -> Term: ...

    def is_missing(self, term: Term) -> Term: ...

    def where(self, condition: Term, then: Term, otherwise: Term | None = None) -> Term:
        """With no `otherwise`, other rows have no value."""


class ArrayOperations:
    """The operations on NumPy arrays, in which NaN is no value."""

    def constant(self, value: float) -> float:
        return value

    def equal(self, first: Term, second: Term) -> Array:
        return np.equal(first, second)

    def greatest(self, terms: list[Term]) -> Array:
        return np.asarray(np.max(terms, axis=0))

    def absolute(self, term: Term) -> Array:
        return np.abs(term)

    def is_finite(self, term: Term) -> Array:
        return np.isfinite(term)

    def is_missing(self, term: Term) -> Array:
        return np.isnan(term)

    def where(self, condition: Term, then: Term, otherwise: Term | None = None) -> Array:
        return np.where(condition, then, np.nan if otherwise is None else otherwise)
