"""The columns that hold a model's outputs and labels, and their values as arrays."""

from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.tasks.registry import TaskName


class Target(msgspec.Struct, frozen=True, rename={"baseline_model": "rival"}):
    """The names of the log's columns for one model's outputs, and for the label."""

    task: TaskName | None  # None where there is no model
    label: str | None
    prediction: str | None
    scores: dict[str, str]  # from class to column; one entry for binary and regression
    positive: str | None = None  # the positive class of a binary model
    version: str | None = None
    baseline_model: "Target | None" = None  # a fixed model whose outputs are logged beside ours
    salt: str = ""  # of the hashes that stand for classes and versions that look personal

    def with_salt(self, salt: str) -> Self:
        baseline_model = self.baseline_model.with_salt(salt) if self.baseline_model else None
        return msgspec.structs.replace(self, salt=salt, baseline_model=baseline_model)

    @property
    def columns(self) -> list[str]:
        """Every column named, each once."""
        names = [self.label, self.prediction, *self.scores.values(), self.version]
        if self.baseline_model:
            names += self.baseline_model.columns
        return list(dict.fromkeys(name for name in names if name))

    @property
    def has_outputs(self) -> bool:
        return bool(self.prediction or self.scores)

    @property
    def first_score(self) -> str | None:
        """The score column, or the first of several."""
        return next(iter(self.scores.values()), None)


@dataclass(frozen=True)
class LabelEncoding:
    """What the reference taught about the label, so that every later window encodes it alike."""

    classes: list[str] = field(default_factory=list)  # of a categorical label
    quantiles: Floats = field(default_factory=lambda: np.empty(0))  # of a numeric label


@dataclass(frozen=True)
class LabelledOutputs:
    """Some rows' labels and model outputs.

    For classes, `label` and `prediction` are indices into `classes`, and -1 where missing. For a regression they
    are numbers, and NaN where missing.
    """

    classes: list[str]
    label: Array
    has_label: Bools
    prediction: Array
    scores: dict[int, Floats]  # by index into `classes`
    weights: Floats  # how many rows each stands for

    def __len__(self) -> int:
        return len(self.label)

    def take(self, rows: Ints) -> Self:
        """Only these rows."""
        return type(self)(
            classes=self.classes,
            label=self.label[rows],
            has_label=self.has_label[rows],
            prediction=self.prediction[rows],
            scores={index: values[rows] for index, values in self.scores.items()},
            weights=self.weights[rows],
        )


def is_positive(name: str, positive: str) -> bool:
    """Whether a class is the positive one. "1" counts too, since labels may say "yes" where predictions say 1."""
    if name == positive:
        return True
    positive_is_a_number = positive.lstrip("-").isdigit()
    return name == "1" and not positive_is_a_number


def finite_numbers(chunk: Chunk, column: str | None) -> Floats:
    """A column's numbers, with NaN for what is missing or infinite, and throughout if there is no such column."""
    values = chunk.numbers(column or "")[0]
    return np.where(np.isfinite(values), values, np.nan)


def row_weights(chunk: Chunk) -> Floats:
    """How many rows of the log each of the chunk's stands for."""
    return np.ones(len(chunk)) if chunk.weights is None else chunk.weights.astype(float)
