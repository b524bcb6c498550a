"""Binary classification."""

from collections.abc import Sequence

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.values import class_name
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.base import RealisedAndExpected
from driftloop.core.tasks.classification import MISSING, Classification
from driftloop.core.tasks.classification_metrics import Probabilities, f1, precision, recall
from driftloop.core.tasks.metrics import Metric
from driftloop.core.tasks.target import LabelledOutputs, is_positive
from driftloop.errors import InputError

_NEGATIVE, _POSITIVE = 0, 1  # the classes' indices
_THRESHOLD = 0.5  # where only a score is logged


class Binary(Classification):
    """The positive class against everything else, with one score: that of the positive class."""

    @property
    def positive(self) -> str:
        assert self.target.positive is not None
        return self.target.positive

    def check_classes(self, column: str, classes: Sequence[str]) -> None:
        names = {class_name(name) for name in classes}
        if len(names) > 1 and self.positive not in names and names != {"0", "1"}:
            raise InputError(
                f"{column} holds {', '.join(classes[:5])}, and never {self.positive!r}; "
                "set model.positive to the positive class"
            )

    def expectations(self, outputs: LabelledOutputs, calibrated: dict[str, Floats]) -> Floats:
        probability = calibrated[self.positive]
        return np.column_stack([1 - probability, probability])

    def error_codes(self, outputs: LabelledOutputs, comparison: RealisedAndExpected) -> Ints:
        return np.asarray(2 * outputs.label + outputs.prediction)

    def _initial_classes(self) -> list[str]:
        return [f"not {self.positive}", self.positive]

    def _index_classes(self, names: list[str | None], classes: list[str]) -> list[int]:
        return [self._index_of(name) for name in names]

    def _index_of(self, name: str | None) -> int:
        if name is None:
            return MISSING
        return _POSITIVE if is_positive(name, self.positive) else _NEGATIVE

    def _predict_from_scores(self, scores: Floats, scored_classes: list[int]) -> Ints:
        return np.where(scores[0] >= _THRESHOLD, _POSITIVE, _NEGATIVE)

    def _probabilities(self, scores: Floats, truth: Floats) -> Probabilities:
        return Probabilities(
            scores=np.column_stack([1 - scores, scores]),
            truth=np.column_stack([1 - truth, truth]),
            confidence=scores[:, 0],
            outcome=truth[:, 0],
            brier_scale=0.5,  # by convention only the positive class counts, and the two squared errors are equal
        )

    def _precision_recall_f1(self, accumulator: MetricAccumulator) -> list[Metric]:
        counts = accumulator.class_counts(self.positive)
        return [precision(counts), recall(counts), f1(counts)]

    def _model_columns(self, name: str, model_classes: list[str]) -> list[bool]:
        return [is_positive(model_class, name) for model_class in model_classes or ["0", "1"]]

    @property
    def _calibrated_classes(self) -> dict[str, int]:
        return {self.positive: _POSITIVE}
