"""The labels alone, summed by segment, which is enough to tell that their feed has broken."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.tasks.base import Task
from driftloop.core.tasks.target import LabelledOutputs

_COUNTED_NUMBERS = 8  # of a numeric label's values that many rows share, the commonest are counted


class LabelCounts(msgspec.Struct, frozen=True):
    """Mergeable counts of some rows' labels. Each array has an entry for each segment, with all rows first."""

    rows: Floats
    # The rows that have each class or, for a numeric label, each of its common values. Those with none may be absent.
    by_value: dict[str, Floats]
    lowest: Floats  # of a numeric label, as are the rest; empty for classes
    highest: Floats
    absolute: float = 0.0  # the sum of the labels' absolute values, over all rows
    squares: float = 0.0

    @classmethod
    def of(cls, task: Task, outputs: LabelledOutputs, segment_rows: Sequence[Ints]) -> Self:
        """Every one of these rows must have a label."""
        rows = np.array([len(members) for members in segment_rows], float)
        by_segment = [outputs.label[members] for members in segment_rows]
        if not task.spec.numeric:
            counts = np.array([np.bincount(labels, minlength=len(outputs.classes)) for labels in by_segment], float)
            by_class = {outputs.classes[index]: counts[:, index] for index in np.flatnonzero(counts[0])}
            return cls(rows, by_class, lowest=np.empty(0), highest=np.empty(0))
        by_number = {
            number_name(number): np.array([np.count_nonzero(labels == number) for labels in by_segment], float)
            for number in _common_numbers(task.encoding.quantiles)
        }
        with np.errstate(over="ignore"):
            return cls(
                rows=rows,
                by_value=by_number,
                lowest=np.array([labels.min(initial=np.inf) for labels in by_segment]),
                highest=np.array([labels.max(initial=-np.inf) for labels in by_segment]),
                absolute=float(np.abs(by_segment[0]).sum()),
                squares=float(by_segment[0] @ by_segment[0]),
            )

    @property
    def is_numeric(self) -> bool:
        return len(self.lowest) > 0

    def merge(self, other: Self) -> Self:
        none = np.zeros(len(self.rows))
        values = self.by_value | other.by_value
        return type(self)(
            rows=self.rows + other.rows,
            by_value={value: self.by_value.get(value, none) + other.by_value.get(value, none) for value in values},
            lowest=np.minimum(self.lowest, other.lowest),
            highest=np.maximum(self.highest, other.highest),
            absolute=self.absolute + other.absolute,
            squares=self.squares + other.squares,
        )

    def sole_values(self) -> list[str]:
        """The values that are the only label of some segment."""
        if self.is_numeric:
            return [number_name(number) for number in np.unique(self.lowest[self.lowest == self.highest])]
        has_rows = self.rows > 0
        return sorted(value for value, counts in self.by_value.items() if (has_rows & (counts == self.rows)).any())

    def rows_without(self, value: str) -> Floats:
        """In each segment, the rows that have another label. A rare number is seen only where it is the sole one."""
        if value in self.by_value:
            return self.rows - self.by_value[value]
        if not self.is_numeric:
            return self.rows
        is_sole_value = (self.lowest == float(value)) & (self.highest == float(value))
        return np.where(is_sole_value, 0.0, self.rows)


def number_name(number: float) -> str:
    """The shortest text that reads back as the same number.

    >>> number_name(-0.0), number_name(2.5)
    ('0', '2.5')
    """
    return repr(float(number) + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0


def _common_numbers(quantiles: Floats) -> Floats:
    """Zero, and the values that fill the most of the reference's quantiles."""
    numbers, repeats = np.unique(quantiles, return_counts=True)
    commonest = np.argsort(-repeats, kind="stable")[:_COUNTED_NUMBERS]
    return np.union1d(numbers[commonest][repeats[commonest] > 1], [0.0])
