"""Estimates a model's performance without labels, and scores each label against that estimate."""

from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats
from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.performance.calibration_glm import CalibrationGLM
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.tasks.base import RealisedAndExpected, Task
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.registry import Loss
from driftloop.core.tasks.target import LabelEncoding, LabelledOutputs, Target


class RowScores(NamedTuple):
    """Scores of labelled rows. A score is NaN in a row that lacks what it needs."""

    by_metric: dict[str, Floats]  # each one's mean is charted under this name
    comparison: RealisedAndExpected | None = None  # None where the model logs no outputs


class PerformanceEstimator(msgspec.Struct, frozen=True, dict=True, rename={"models": "heads"}):
    """What each row's label and error should be, if inputs and label are related as they were in the reference.

    Covariate shift moves these expectations along with the realised loss, so loss beyond them is concept drift.
    """

    target: Target
    classes: list[str] | None  # None for a numeric label
    quantiles: Floats  # of a numeric label
    models: dict[str, CalibrationGLM]  # named by the task; none where the model logs no outputs
    # The coefficients of the expected levels, and of the excess loss, regressed on the label. They give what a
    # shift in the label alone would do to each.
    given_label: Floats
    # Set if it has outlived its baseline's rows: that baseline's number, and its schema, whose bins the models read.
    # The schema is not stored here, since that baseline holds it.
    fitted_with: int | None = None
    schema: ProfileSchema | None = None

    @classmethod
    def fit(cls, task: Task, outputs: LabelledOutputs, binned: BinnedFeatures) -> Self:
        """Fit to a sample of the reference's labelled rows."""
        encoding = task.fit_encoding(outputs)
        task = task.with_encoding(encoding)
        classes = None if task.spec.numeric else encoding.classes
        estimator = cls(task.target, classes, encoding.quantiles, models={}, given_label=np.empty((0, 0)))
        if not task.target.has_outputs:
            return estimator

        inputs = task.calibration_inputs(outputs)
        models = {
            name: CalibrationGLM.fit(inputs[name], outcome, binned)
            for name, outcome in task.calibration_outcomes(outputs).items()
        }
        estimator = structs.replace(estimator, models=models)
        levels = task.label_levels(outputs)
        comparison = task.compare_with_expected(outputs, levels, estimator.expectations(outputs, binned))
        rows = np.isfinite(comparison.excess_loss)
        basis = task.label_basis(levels)
        given_label, *_ = np.linalg.lstsq(basis[rows], _regressed_on_label(comparison)[rows])
        return structs.replace(estimator, given_label=given_label)

    @cached_property
    def task(self) -> Task:
        """The target's task, which encodes labels as in the reference."""
        task = task_for(self.target, numeric_label=self.classes is None)
        return task.with_encoding(LabelEncoding(self.classes or [], self.quantiles))

    @property
    def loss(self) -> Loss:
        """The task's `default_loss` in the reference, by which every later window is judged."""
        has_probabilities = self.target.scores and all(model.probability for model in self.models.values())
        return "brier" if has_probabilities else self.task.spec.prediction_loss

    @property
    def features(self) -> list[str]:
        """The features that its calibration models read."""
        return list(dict.fromkeys(name for model in self.models.values() for name in model.features))

    def expectations(self, outputs: LabelledOutputs, binned: BinnedFeatures) -> Floats:
        """What to expect of each row, labelled or not. See `Task.expectations`."""
        inputs = self.task.calibration_inputs(outputs)
        binned = binned.in_bins_of(self.schema) if self.schema else binned
        calibrated = {name: model.predict(inputs[name], binned) for name, model in self.models.items()}
        return self.task.expectations(outputs, calibrated)

    def row_scores(self, outputs: LabelledOutputs, expected: Floats | None) -> RowScores:
        """Score the label itself and, given the rows' `expectations`, how far it is from them."""
        task = self.task
        levels = task.label_levels(outputs)
        scores = task.label_scores(outputs, levels)
        if expected is None:
            return RowScores(scores)

        comparison = task.compare_with_expected(outputs, levels, expected)
        unexplained_by_label = _regressed_on_label(comparison) - task.label_basis(levels) @ self.given_label
        for column, suffix in enumerate(task.level_suffixes):
            scores[f"residual{suffix}"] = comparison.residuals[:, column]
            scores[f"output_given_label{suffix}"] = unexplained_by_label[:, column]
        scores["excess_loss"] = comparison.excess_loss
        scores["excess_given_label"] = unexplained_by_label[:, -1]
        # These two are quoted side by side, so they must be of the same rows.
        compared = np.isfinite(comparison.excess_loss)
        scores["arrived_error"] = np.where(compared, comparison.error, np.nan)
        scores["expected_error"] = np.where(compared, comparison.expected_error, np.nan)
        return RowScores(scores, comparison)


def _regressed_on_label(comparison: RealisedAndExpected) -> Floats:
    """The columns that `given_label` has coefficients for."""
    return np.column_stack([comparison.expected_levels, comparison.excess_loss])
