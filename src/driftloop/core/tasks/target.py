"""A model's outputs and labels as arrays."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import TaskName
from driftloop.core.data.values import class_name

MAX_CLASSES = 500


class Target(msgspec.Struct, frozen=True, rename={"baseline_model": "rival"}):
    task: TaskName | None  # None where there are labels but no model
    label: str | None
    prediction: str | None
    scores: dict[str, str]  # class to column; one entry for binary and regression
    positive: str | None = None
    version: str | None = None
    baseline_model: "Target | None" = None  # a fixed baseline model, logged beside it

    @property
    def columns(self) -> list[str]:
        named = (
            self.label,
            self.prediction,
            *self.scores.values(),
            self.version,
            *(self.baseline_model.columns if self.baseline_model else ()),
        )
        return list(dict.fromkeys(name for name in named if name))

    @property
    def has_outputs(self) -> bool:
        return bool(self.prediction or self.scores)


@dataclass(frozen=True)
class LabelledOutputs:
    """For classes, `label` and `prediction` index `classes`, or are -1; for regression they are numbers, or NaN."""

    classes: list[str]
    label: Array
    prediction: Array
    scores: dict[int, Floats]  # by class
    weights: Floats  # how many rows each stands for

    @classmethod
    def of(cls, target: Target, chunk: Chunk, classes: list[str] | None) -> Self:
        """`classes` are those already known, or None for a numeric label. New ones are added after them."""
        scores = {name: _finite(chunk, column) for name, column in target.scores.items()}
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights.astype(float)
        if classes is None:
            output = target.prediction or next(iter(target.scores.values()), None)
            return cls([], _finite(chunk, target.label), _finite(chunk, output), {}, weights)
        positive = target.positive
        names = [f"not {positive}", positive] if positive else list(dict.fromkeys([*classes, *scores]))
        label = _indices(chunk, target.label, names, positive)
        prediction = _indices(chunk, target.prediction, names, positive)
        if scores and not target.prediction:
            matrix = np.array(list(scores.values()))
            top = matrix[0] >= 0.5 if positive else np.array([names.index(name) for name in scores])[matrix.argmax(0)]
            prediction = np.where(np.isnan(matrix).any(0), -1, top)
        return cls(names, label, prediction, {names.index(name): values for name, values in scores.items()}, weights)

    def take(self, rows: Ints) -> Self:
        scores = {index: values[rows] for index, values in self.scores.items()}
        return type(self)(self.classes, self.label[rows], self.prediction[rows], scores, self.weights[rows])

    @property
    def numeric(self) -> bool:
        return bool(self.label.dtype.kind == "f")

    def known(self, values: Array) -> Bools:
        return np.isfinite(values) if self.numeric else values >= 0

    @property
    def truth(self) -> Floats:
        """A column for each class: 1 where it is the label, NaN where there is no label."""
        return np.where(self.label[:, None] < 0, np.nan, self.label[:, None] == np.arange(len(self.classes)))


def is_positive(name: str, positive: str) -> bool:
    """Labels may say "yes" where predictions say 1."""
    return name == positive or (name == "1" and not positive.lstrip("-").isdigit())


def _finite(chunk: Chunk, column: str | None) -> Floats:
    values = chunk.numbers(column or "")[0]
    return np.where(np.isfinite(values), values, np.nan)


def _indices(chunk: Chunk, column: str | None, names: list[str], positive: str | None) -> Ints:
    codes, levels = chunk.levels(column or "")
    place = {name: index for index, name in enumerate(names)}
    lookup = []
    for name in map(class_name, levels):
        if name is None:
            lookup.append(-1)
        elif positive:
            lookup.append(int(is_positive(name, positive)))
        else:
            if name not in place and len(names) < MAX_CLASSES:
                place[name] = len(names)
                names.append(name)
            lookup.append(place.get(name, -1))
    return np.array(lookup, np.int64)[codes]
