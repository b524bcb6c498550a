"""Exact means of quantities that take more than one column, or a threshold, to work out for a row."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import OFFLINE
from driftloop.core.data.values import class_name


@dataclass(frozen=True)
class DerivedMetric:
    kind: Literal["above", "confidence", "gap", "disagreement", "business", "control", "mismatch"]
    column: str
    metric: str
    inputs: list[str]
    threshold: float = 0.0
    numeric: bool = True

    def of(self, chunk: Chunk) -> Floats:
        return power_sums(self._rows(chunk), chunk.weights)

    def _rows(self, chunk: Chunk) -> Floats:
        if self.kind in ("disagreement", "mismatch"):
            differs, known = self._differs(chunk)
            found = known if self.kind == "disagreement" else chunk.numbers(OFFLINE)[0] == 1
            return np.where(found, differs, np.nan)
        first, *others = (chunk.numbers(name)[0] for name in self.inputs)
        if self.kind == "above":
            return np.where(np.isnan(first), np.nan, first > self.threshold)
        if self.kind == "confidence":
            return np.asarray(np.max([first, *(others or [1 - first])], axis=0))
        if self.kind == "gap":
            return np.abs(first - others[0])
        return np.where((others[0] == 1) == (self.kind == "control"), first, np.nan) if others else first

    def _differs(self, chunk: Chunk) -> tuple[Bools, Bools]:
        """Whether the first two inputs differ, and whether both have a value. Two missing values are alike."""
        if self.numeric:
            first, second = (chunk.numbers(name)[0] for name in self.inputs[:2])
            # Single precision on one side is not skew.
            return ~np.isclose(first, second, rtol=1e-6, atol=1e-12, equal_nan=True), ~np.isnan(first + second)
        place: dict[str | None, int] = {None: 0}
        sides: list[Array] = []
        for codes, names in map(chunk.levels, self.inputs[:2]):
            sides.append(np.array([place.setdefault(class_name(name), len(place)) for name in names])[codes])
        return sides[0] != sides[1], (sides[0] > 0) & (sides[1] > 0)


def power_sums(values: Floats, weights: Ints | None) -> Floats:
    """Of what is finite: the count, and the sums of the first three powers."""
    known = np.isfinite(values)
    values = values[known]
    terms = [np.ones(len(values)) if weights is None else weights[known] * 1.0]
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(3):
            terms.append(terms[-1] * values)
        return np.array([term.sum() for term in terms])
