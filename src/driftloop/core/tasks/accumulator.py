"""Mergeable sums from which performance metrics follow."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from driftloop.core.profiling.quantiles import EMPTY, QuantileSketch


class ClassCounts(NamedTuple):
    """One class's part of a confusion matrix."""

    hits: float  # rows where it is both the label and the prediction
    actual: float
    predicted: float


@dataclass(frozen=True)
class MetricAccumulator:
    """What a task keeps of some rows in order to compute its metrics. Those of two sets of rows can be merged."""

    sums: dict[str, float] = field(default_factory=dict)
    # For ROC AUC, by class: its score in the rows that have that label, and in the other rows.
    ranks: dict[str, tuple[QuantileSketch, QuantileSketch]] = field(default_factory=dict)

    @property
    def rows(self) -> float:
        """How many rows have both a label and a prediction."""
        return self.sums.get("rows", 0)

    def class_counts(self, name: str) -> ClassCounts:
        return ClassCounts(
            hits=self.sums.get(f"hits:{name}", 0),
            actual=self.sums.get(f"actual:{name}", 0),
            predicted=self.sums.get(f"predicted:{name}", 0),
        )

    def merge(self, other: Self) -> Self:
        sums = Counter(self.sums)
        sums.update(other.sums)
        ranks = dict(self.ranks)
        for name, (more_positives, more_negatives) in other.ranks.items():
            positives, negatives = ranks.get(name, (EMPTY, EMPTY))
            ranks[name] = positives.merge(more_positives), negatives.merge(more_negatives)
        return type(self)(dict(sums), ranks)

    def for_storage(self) -> Self:
        """A copy with smaller sketches."""
        ranks = {name: (positives.coarse(), negatives.coarse()) for name, (positives, negatives) in self.ranks.items()}
        return type(self)(self.sums, ranks)
