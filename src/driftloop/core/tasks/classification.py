"""What binary and multiclass classification have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.values import class_name
from driftloop.core.privacy.personal_values import hide_personal
from driftloop.core.tasks import classification_metrics
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.base import (
    QUICK_MODEL_ITERATIONS,
    QUICK_MODEL_SETTINGS,
    CalibrationInput,
    CalibrationOutcome,
    RealisedAndExpected,
    RowGrouping,
    Task,
)
from driftloop.core.tasks.classification_metrics import Probabilities
from driftloop.core.tasks.metrics import NO_LABELS, Metric
from driftloop.core.tasks.registry import Loss
from driftloop.core.tasks.target import LabelEncoding, LabelledOutputs, finite_numbers, row_weights

MISSING = -1  # in place of a class's index
_MAX_CHARTED_CLASSES = 50  # each adds three series to every segment
_LEAST_PROBABILITY = 1e-6  # bounds one row's log loss, so that a single sure mistake cannot decide a comparison
_ITERATIONS_FOR_MANY_CLASSES = 15  # beyond two classes, each iteration fits a tree for every class


class Classification(Task):
    """A model that picks a class, and may give scores. Its expectations are each class's probability."""

    error_name = "error rate"
    error_is_share = True

    @abstractmethod
    def _initial_classes(self) -> list[str]:
        """The classes that are known before any row is read."""

    @abstractmethod
    def _index_classes(self, names: list[str | None], classes: list[str]) -> list[int]:
        """Each name's index in `classes`, or MISSING. A new class may be appended to `classes`."""

    @abstractmethod
    def _predict_from_scores(self, scores: Floats, scored_classes: list[int]) -> Ints:
        """The class to take as predicted where only scores are logged. `scores` has a row for each scored class."""

    @abstractmethod
    def _probabilities(self, scores: Floats, truth: Floats) -> Probabilities:
        """Complete the columns of the scored classes to whole distributions."""

    @abstractmethod
    def _precision_recall_f1(self, accumulator: MetricAccumulator) -> list[Metric]:
        """These three metrics, of an accumulator that has rows."""

    @abstractmethod
    def _model_columns(self, name: str, model_classes: list[str]) -> list[bool]:
        """Which columns of `predict_proba` add up to this class's score. `model_classes` is empty if unknown."""

    @property
    @abstractmethod
    def _calibrated_classes(self) -> dict[str, int]:
        """The classes that have a calibration model, each with its index."""

    @property
    def _charted_classes(self) -> list[int]:
        return list(self._calibrated_classes.values())[:_MAX_CHARTED_CLASSES]

    @property
    def numeric_output(self) -> str | None:
        return self.target.first_score

    def read(self, chunk: Chunk) -> LabelledOutputs:
        """The chunk's labels and predictions as indices of classes, and its scores."""
        classes = self._initial_classes()
        label = self._read_classes(chunk, self.target.label, classes)
        prediction = self._read_classes(chunk, self.target.prediction, classes)
        scores = {classes.index(name): finite_numbers(chunk, column) for name, column in self.target.scores.items()}
        if scores and not self.target.prediction:
            matrix = np.array(list(scores.values()))
            prediction = np.where(np.isnan(matrix).any(0), MISSING, self._predict_from_scores(matrix, list(scores)))
        return LabelledOutputs(classes, label, label != MISSING, prediction, scores, row_weights(chunk))

    def _read_classes(self, chunk: Chunk, column: str | None, classes: list[str]) -> Ints:
        codes, levels = chunk.levels(column or "")
        names = hide_personal([class_name(level) for level in levels], self.target.salt, known=set(classes))
        indices = self._index_classes(names, classes)
        return np.array(indices, np.int64)[codes]

    def has_label(self, chunk: Chunk) -> Bools:
        return np.logical_not(chunk.table[self.target.label].is_null(nan_is_null=True).to_numpy())

    def fit_encoding(self, outputs: LabelledOutputs) -> LabelEncoding:
        return LabelEncoding(classes=outputs.classes)

    @property
    def grouping(self) -> RowGrouping | None:
        return RowGrouping(
            numeric_columns=list(self.target.scores.values()),
            by_value=[name for name in (self.target.label, self.target.prediction) if name],
            by_score=self.target.first_score,
        )

    def accumulate(self, outputs: LabelledOutputs) -> MetricAccumulator:
        return self.accumulate_expected(outputs, one_hot(outputs))

    def accumulate_expected(self, outputs: LabelledOutputs, expected: Floats) -> MetricAccumulator:
        """Each row counts towards each class in proportion to its entry in `expected`."""
        usable = np.isfinite(expected).all(1)
        rows = np.flatnonzero(usable & (outputs.prediction != MISSING))
        sums = classification_metrics.confusion_sums(
            outputs.classes, outputs.prediction[rows], expected[rows], outputs.weights[rows]
        )
        if not outputs.scores:
            return MetricAccumulator(sums)

        scores = np.column_stack(list(outputs.scores.values()))
        rows = np.flatnonzero(usable & np.isfinite(scores).all(1))
        scores, truth, weights = scores[rows], expected[rows][:, list(outputs.scores)], outputs.weights[rows]
        scored_classes = [outputs.classes[index] for index in outputs.scores]
        ranking = classification_metrics.ranking_accumulator(scored_classes, scores, truth, weights)
        sums |= ranking.sums
        sums["improper"] = float(((scores < 0) | (scores > 1)).any(1).sum())
        if not sums["improper"]:
            sums |= classification_metrics.probability_sums(self._probabilities(scores, truth), weights)
        return MetricAccumulator(sums, ranking.ranks)

    def _metrics(self, accumulator: MetricAccumulator) -> Iterator[Metric]:
        yield classification_metrics.accuracy(accumulator)
        if accumulator.rows:
            yield from self._precision_recall_f1(accumulator)
        else:
            yield from (Metric(name, reason=NO_LABELS) for name in ("precision", "recall", "f1"))
        if self.target.scores:
            yield from classification_metrics.roc_auc_metrics(accumulator, list(self.target.scores))
            yield from classification_metrics.probability_metrics(accumulator)

    def default_loss(self, outputs: LabelledOutputs) -> Loss:
        """The Brier score if scores are probabilities: it is steadier than the error rate, and sees a rare class."""
        if outputs.scores and all(_are_probabilities(scores) for scores in outputs.scores.values()):
            return "brier"
        return "error"

    def row_losses(self, outputs: LabelledOutputs, loss: Loss) -> Floats:
        if loss == "error":
            comparable = outputs.has_label & (outputs.prediction != MISSING)
            return np.where(comparable, outputs.label != outputs.prediction, np.nan)
        if not outputs.scores:
            return np.full(len(outputs), np.nan)
        scores = np.column_stack(list(outputs.scores.values()))
        truth = one_hot(outputs)[:, list(outputs.scores)]
        if loss == "brier":
            return np.asarray(((scores - truth) ** 2).sum(1))
        # A lone score is of its class against all the others.
        score_of_label = 1 - np.abs(scores - truth)[:, 0] if len(outputs.scores) == 1 else (scores * truth).sum(1)
        return np.asarray(-np.log(np.clip(score_of_label, _LEAST_PROBABILITY, 1)))

    def constant_guess_loss(self, outputs: LabelledOutputs, loss: Loss) -> float:
        """The loss of always predicting the commonest class, with each class's share as its score."""
        shares = _class_shares(outputs)
        if loss == "error":
            return float(1 - shares.max())
        if loss == "log_loss":
            return float(-shares @ np.log(shares))
        # The Brier score of a lone score counts one of two equal squared errors.
        return self.label_variance(outputs) / (2 if len(outputs.scores) == 1 else 1)

    def label_variance(self, outputs: LabelledOutputs) -> float:
        """The Gini impurity, which is the sum of the variances of the one-hot columns."""
        shares = _class_shares(outputs)
        return float(1 - shares @ shares)

    def scores_from(self, probabilities: Floats, model_classes: list[str]) -> dict[str, Floats]:
        return {
            column: probabilities[:, self._model_columns(name, model_classes)].sum(1)
            for name, column in self.target.scores.items()
        }

    def quick_model_outputs(
        self, train_features: Floats, train_labels: Array, test_features: Floats, test: LabelledOutputs
    ) -> LabelledOutputs:
        from sklearn.ensemble import HistGradientBoostingClassifier

        iterations = QUICK_MODEL_ITERATIONS if len(test.classes) <= 2 else _ITERATIONS_FOR_MANY_CLASSES
        model = HistGradientBoostingClassifier(**QUICK_MODEL_SETTINGS, max_iter=iterations, l2_regularization=1.0)
        model.fit(train_features, train_labels)
        probabilities = np.zeros((len(test), len(test.classes)))
        probabilities[:, model.classes_] = model.predict_proba(test_features)
        scores = {index: probabilities[:, index] for index in test.scores}
        return replace(test, prediction=probabilities.argmax(1), scores=scores)

    def label_as_number(self, outputs: LabelledOutputs) -> Floats:
        """Whether the label is the positive class, or else the commonest one."""
        return one_hot(outputs)[:, self._charted_classes[0]]

    def centred_label(self, outputs: LabelledOutputs) -> Floats:
        """Whether the label is the positive class. No one number stands for several classes."""
        return self.label_as_number(outputs) if self.spec.has_positive_class else np.zeros(len(outputs))

    def label_matrix(self, outputs: LabelledOutputs) -> Floats:
        return np.nan_to_num(one_hot(outputs))

    def label_levels(self, outputs: LabelledOutputs) -> Floats:
        return one_hot(outputs)[:, self._charted_classes]

    @property
    def level_suffixes(self) -> list[str]:
        return [f":{name}" for name in self._calibrated_classes][:_MAX_CHARTED_CLASSES]

    def label_scores(self, outputs: LabelledOutputs, levels: Floats) -> dict[str, Floats]:
        return {f"arrived_share{suffix}": level for suffix, level in zip(self.level_suffixes, levels.T, strict=True)}

    def label_basis(self, levels: Floats) -> Floats:
        return np.column_stack([np.ones(len(levels)), levels])

    def calibration_inputs(self, outputs: LabelledOutputs) -> dict[str, CalibrationInput]:
        # A class with no score gets a constant, so its calibration rests on the prediction and the features.
        constant = np.where(outputs.prediction == MISSING, np.nan, 0.0)
        return {
            name: CalibrationInput(outputs.scores.get(index, constant), predicted=outputs.prediction == index)
            for name, index in self._calibrated_classes.items()
        }

    def calibration_outcomes(self, outputs: LabelledOutputs) -> dict[str, CalibrationOutcome]:
        truth = one_hot(outputs)
        return {name: CalibrationOutcome("logit", truth[:, index]) for name, index in self._calibrated_classes.items()}

    def expected_losses(self, outputs: LabelledOutputs, expected: Floats, loss: Loss) -> Floats:
        if loss == "error":
            return 1 - expected[np.arange(len(outputs)), outputs.prediction]
        scores, chances = np.column_stack(list(outputs.scores.values())), expected[:, list(outputs.scores)]
        return np.asarray(((scores - chances) ** 2 + chances * (1 - chances)).sum(1))

    def compare_with_expected(self, outputs: LabelledOutputs, levels: Floats, expected: Floats) -> RealisedAndExpected:
        """The excess loss is half the Brier score of the expected probabilities, less its own expectation."""
        truth = one_hot(outputs)
        predicted = outputs.prediction[:, None] == np.arange(len(outputs.classes))
        expected_levels = expected[:, self._charted_classes]
        return RealisedAndExpected(
            expected_levels=expected_levels,
            residuals=levels - expected_levels,
            excess_loss=(expected * (expected - truth)).sum(1),
            error=1 - (truth * predicted).sum(1),
            expected_error=1 - (expected * predicted).sum(1),
        )


def one_hot(outputs: LabelledOutputs) -> Floats:
    """A column for each class: 1 where it is the label, 0 where another is, and NaN where there is no label."""
    is_label = outputs.label[:, None] == np.arange(len(outputs.classes))
    return np.where(outputs.has_label[:, None], is_label, np.nan)


def _class_shares(outputs: LabelledOutputs) -> Floats:
    """The share of the rows that each class has, for the classes that have any."""
    counts = np.bincount(outputs.label)
    return counts[counts > 0] / len(outputs)


def _are_probabilities(scores: Floats) -> bool:
    finite = scores[np.isfinite(scores)]
    return bool(len(finite) and finite.min() >= 0 and finite.max() <= 1)
