"""Derived metrics: exact means of values that take several columns, or a threshold, to work out for a row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import OFFLINE
from driftloop.core.data.values import class_name
from driftloop.core.profiling.formulas import ArrayOperations, Operations, Term

DerivedKind = Literal["above", "confidence", "gap", "disagreement", "business", "control", "mismatch"]

POWER_SUMS = 4  # the count and three powers, which give a mean, a variance and a skew

# An online and an offline value match within these, so that single precision on one side is not skew.
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class DerivedMetric:
    """The mean over a window's rows of a formula of the columns `inputs`, reported as `metric` of `column`."""

    kind: DerivedKind
    column: str
    metric: str
    inputs: list[str]
    threshold: float = 0.0
    numeric: bool = True  # false where it compares the levels of two columns, which needs no formula

    def formula(self, operations: Operations, inputs: list[Term]) -> Term:
        """Each row's value, or no value for a row that does not count."""
        return _FORMULAS[self.kind](operations, inputs, self.threshold)

    def sums(self, chunk: Chunk) -> Floats:
        """The power sums of the chunk's values."""
        if not self.numeric:
            return power_sums(self._levels_differ(chunk), chunk.weights)
        with np.errstate(over="ignore", invalid="ignore"):
            row_values = self.formula(ArrayOperations(), [chunk.numbers(name)[0] for name in self.inputs])
        return power_sums(row_values, chunk.weights)

    def _levels_differ(self, chunk: Chunk) -> Floats:
        """1 where the first two inputs have different levels, 0 where they have the same, NaN where neither counts."""
        missing = 0
        shared_codes: dict[str | None, int] = {None: missing}
        sides = []
        for name in self.inputs[:2]:
            codes, levels = chunk.levels(name)
            recoded = [shared_codes.setdefault(class_name(level), len(shared_codes)) for level in levels]
            sides.append(np.array(recoded)[codes])
        first, second = sides
        if self.kind == "mismatch":  # every row that was found offline counts, and two missing values match
            counted = chunk.numbers(OFFLINE)[0] == 1
        else:
            counted = (first != missing) & (second != missing)
        return np.where(counted, first != second, np.nan)


def power_sums(values: Floats, weights: Ints | None) -> Floats:
    """Of the finite values: the count, and the sums of the first three powers."""
    finite = np.isfinite(values)
    values = values[finite]
    terms = [np.ones(len(values)) if weights is None else weights[finite].astype(float)]
    with np.errstate(over="ignore", invalid="ignore"):
        while len(terms) < POWER_SUMS:
            terms.append(terms[-1] * values)
        return np.array([term.sum() for term in terms])


def _above(ops: Operations, inputs: list[Term], threshold: float) -> Term:
    """1 for an output above the cut-off."""
    (output,) = inputs
    return ops.where(~ops.is_missing(output), ops.where(output > ops.constant(threshold), 1, 0))


def _confidence(ops: Operations, inputs: list[Term], _threshold: float) -> Term:
    """The probability of the likeliest class. A binary model logs only the positive class's."""
    first, *others = inputs
    probabilities = inputs if others else [first, 1 - first]
    return ops.where(ops.is_finite(sum(others, first)), ops.greatest(probabilities))


def _gap(ops: Operations, inputs: list[Term], _threshold: float) -> Term:
    """How far the model's output is from the baseline model's."""
    output, baseline_output = inputs
    return ops.absolute(output - baseline_output)


def _business(ops: Operations, inputs: list[Term], _threshold: float) -> Term:
    """The business metric outside the control group, if there is one."""
    if len(inputs) == 1:
        return inputs[0]
    value, in_control_group = inputs
    return ops.where(ops.equal(in_control_group, 0), value)


def _control(ops: Operations, inputs: list[Term], _threshold: float) -> Term:
    """The business metric in the control group."""
    value, in_control_group = inputs
    return ops.where(ops.equal(in_control_group, 1), value)


def _mismatch(ops: Operations, inputs: list[Term], _threshold: float) -> Term:
    """Among rows that were found offline, 1 where the feature has another value there."""
    online, offline, found_offline = inputs
    tolerance = ops.constant(_ABSOLUTE_TOLERANCE) + ops.constant(_RELATIVE_TOLERANCE) * ops.absolute(offline)
    close = ops.is_finite(offline) & (ops.absolute(online - offline) <= tolerance)
    both_missing = ops.is_missing(online) & ops.is_missing(offline)
    matches = close | ops.equal(online, offline) | both_missing
    return ops.where(ops.equal(found_offline, 1), ops.where(matches, 0, 1))


_FORMULAS: dict[DerivedKind, Callable[[Operations, list[Term], float], Term]] = {
    "above": _above,
    "confidence": _confidence,
    "gap": _gap,
    "business": _business,
    "control": _control,
    "mismatch": _mismatch,
}
