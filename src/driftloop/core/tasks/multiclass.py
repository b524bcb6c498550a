"""Multiclass classification. It also reads a categorical label where there is no model."""

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.base import RealisedAndExpected, RowGrouping
from driftloop.core.tasks.classification import MISSING, Classification
from driftloop.core.tasks.classification_metrics import (
    Probabilities,
    counted_classes,
    f1,
    macro_average,
    precision,
    recall,
)
from driftloop.core.tasks.metrics import Metric
from driftloop.core.tasks.target import LabelledOutputs

MAX_CLASSES = 500  # further ones are read as missing, which bounds the matrices that have a column for each class


class Multiclass(Classification):
    """Any number of classes, each with its own score if it has one. Averages over classes are macro averages.

    The reference's classes keep their indices in every chunk, and new ones come after them.
    """

    @property
    def grouping(self) -> RowGrouping | None:
        # Rows with several scores are nearly all distinct, so grouping would save nothing.
        return None if self.target.scores else super().grouping

    def label_scores(self, outputs: LabelledOutputs, levels: Floats) -> dict[str, Floats]:
        is_new_class = np.where(outputs.has_label, outputs.label >= len(self.encoding.classes), np.nan)
        return super().label_scores(outputs, levels) | {"arrived_unseen_rate": is_new_class}

    def expectations(self, outputs: LabelledOutputs, calibrated: dict[str, Floats]) -> Floats:
        probabilities = np.zeros((len(outputs), len(outputs.classes)))
        for name, index in self._calibrated_classes.items():
            probabilities[:, index] = calibrated[name]
        return np.asarray(probabilities / probabilities.sum(1, keepdims=True))

    def error_codes(self, outputs: LabelledOutputs, comparison: RealisedAndExpected) -> Ints:
        return (comparison.error > 0).astype(np.int64)

    def _initial_classes(self) -> list[str]:
        return list(dict.fromkeys([*self.encoding.classes, *self.target.scores]))

    def _index_classes(self, names: list[str | None], classes: list[str]) -> list[int]:
        index_of: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
        for name in names:
            if name is not None and name not in index_of and len(classes) < MAX_CLASSES:
                index_of[name] = len(classes)
                classes.append(name)
        return [index_of.get(name, MISSING) for name in names]

    def _predict_from_scores(self, scores: Floats, scored_classes: list[int]) -> Ints:
        return np.array(scored_classes)[scores.argmax(0)]

    def _probabilities(self, scores: Floats, truth: Floats) -> Probabilities:
        rows, top_class = np.arange(len(scores)), scores.argmax(1)
        # One more column stands for the classes that have no score, which the model gave probability 0.
        truth_of_unscored = np.maximum(1 - truth.sum(1), 0)
        return Probabilities(
            scores=np.column_stack([scores, np.zeros(len(scores))]),
            truth=np.column_stack([truth, truth_of_unscored]),
            confidence=scores[rows, top_class],
            outcome=truth[rows, top_class],
            brier_scale=1.0,
        )

    def _precision_recall_f1(self, accumulator: MetricAccumulator) -> list[Metric]:
        present = [counts for counts in counted_classes(accumulator).values() if counts.actual or counts.predicted]
        return [
            macro_average("precision", [precision(counts) for counts in present]),
            macro_average("recall", [recall(counts) for counts in present]),
            macro_average("f1", [f1(counts) for counts in present]),
        ]

    def _model_columns(self, name: str, model_classes: list[str]) -> list[bool]:
        return [model_class == name for model_class in model_classes or sorted(self.target.scores)]

    @property
    def _calibrated_classes(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.encoding.classes)}
