"""Regression. It also reads a numeric label where there is no model."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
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
from driftloop.core.tasks.metrics import Metric, mean_metric
from driftloop.core.tasks.registry import Loss
from driftloop.core.tasks.target import LabelEncoding, LabelledOutputs, finite_numbers, row_weights

_QUANTILE_LEVELS = np.linspace(0.002, 0.998, 250)  # at which the reference's label is stored
_EXTREME_NORMAL_SCORE = 6.0  # of a label that lies a whole range or more outside the reference's range
_MAX_ERROR_RATIO = 6.0  # an error counts for at most this many times its expected size, so outliers do not alarm
_NORMAL_KURTOSIS = 3
_CALIBRATION_MODELS = ("label", "absolute", "squared")


class Regression(Task):
    """A model that predicts a number. Where it has no prediction column, its score is its prediction.

    Its expectations are three columns: the label's normal score, the absolute error and the squared error.
    """

    error_name = "mean error"
    error_is_share = False

    @property
    def numeric_output(self) -> str | None:
        return self.target.prediction or self.target.first_score

    def read(self, chunk: Chunk) -> LabelledOutputs:
        label = finite_numbers(chunk, self.target.label)
        return LabelledOutputs(
            classes=[],
            label=label,
            has_label=np.isfinite(label),
            prediction=finite_numbers(chunk, self.numeric_output),
            scores={},
            weights=row_weights(chunk),
        )

    def has_label(self, chunk: Chunk) -> Bools:
        return np.isfinite(chunk.numbers(self.target.label or "")[0])

    def fit_encoding(self, outputs: LabelledOutputs) -> LabelEncoding:
        return LabelEncoding(quantiles=np.nanquantile(outputs.label, _QUANTILE_LEVELS))

    @property
    def grouping(self) -> RowGrouping:
        target = self.target
        return RowGrouping(
            numeric_columns=[name for name in (*target.scores.values(), target.label, target.prediction) if name],
            by_value=[],
            by_error=(target.label or "", self.numeric_output or ""),
        )

    def accumulate(self, outputs: LabelledOutputs) -> MetricAccumulator:
        error = outputs.label - outputs.prediction
        with np.errstate(over="ignore"):
            sums = _error_sums(np.abs(error), error**2, error**4, outputs.weights)
        return MetricAccumulator(sums | {"error": float(np.nansum(outputs.weights * error))})

    def _metrics(self, accumulator: MetricAccumulator) -> Iterator[Metric]:
        sums, rows = accumulator.sums, accumulator.rows
        squared = sums.get("squared", 0)
        yield mean_metric("mae", sums.get("absolute", 0), squared, rows)
        yield _root("rmse", mean_metric("mse", squared, sums.get("fourth", 0), rows))
        # The estimator expects errors' sizes but not their signs, so its accumulator has no mean error.
        if "error" in sums or not rows:
            yield mean_metric("mean_error", sums.get("error", 0), squared, rows)

    def default_loss(self, outputs: LabelledOutputs) -> Loss:
        return "mae"

    def row_losses(self, outputs: LabelledOutputs, loss: Loss) -> Floats:
        error = _absolute_error(outputs)
        return error**2 if loss == "mse" else error

    def constant_guess_loss(self, outputs: LabelledOutputs, loss: Loss) -> float:
        """The loss of always predicting the mean, for squared error, or else the median."""
        if loss == "mse":
            return self.label_variance(outputs)
        return float(np.abs(outputs.label - np.median(outputs.label)).mean())

    def label_variance(self, outputs: LabelledOutputs) -> float:
        return float(outputs.label.var())

    def scores_from(self, probabilities: Floats, model_classes: list[str]) -> dict[str, Floats]:
        return {}

    def quick_model_outputs(
        self, train_features: Floats, train_labels: Array, test_features: Floats, test: LabelledOutputs
    ) -> LabelledOutputs:
        from sklearn.ensemble import HistGradientBoostingRegressor

        model = HistGradientBoostingRegressor(**QUICK_MODEL_SETTINGS, max_iter=QUICK_MODEL_ITERATIONS)
        return replace(test, prediction=model.fit(train_features, train_labels).predict(test_features))

    def label_as_number(self, outputs: LabelledOutputs) -> Floats:
        return outputs.label

    def centred_label(self, outputs: LabelledOutputs) -> Floats:
        """The label less the reference's median."""
        return outputs.label - np.median(self.encoding.quantiles)

    def label_matrix(self, outputs: LabelledOutputs) -> Floats:
        """One column: each label's rank among these rows."""
        ranks = np.searchsorted(np.sort(outputs.label), outputs.label)
        return ranks.astype(float)[:, None]

    def label_levels(self, outputs: LabelledOutputs) -> Floats:
        """One column: the label's normal score, which is the standard normal quantile of its rank in the reference."""
        values, value_of_quantile = np.unique(self.encoding.quantiles, return_inverse=True)
        # A value that fills several quantiles gets the mean of their scores.
        scores = np.bincount(value_of_quantile, ndtri(_QUANTILE_LEVELS)) / np.bincount(value_of_quantile)
        value_range = (values[-1] - values[0]) or 1.0
        values = np.r_[values[0] - value_range, values, values[-1] + value_range]
        scores = np.r_[-_EXTREME_NORMAL_SCORE, scores, _EXTREME_NORMAL_SCORE]
        return np.asarray(np.interp(outputs.label, values, scores))[:, None]

    @property
    def level_suffixes(self) -> list[str]:
        return [""]

    def label_scores(self, outputs: LabelledOutputs, levels: Floats) -> dict[str, Floats]:
        return {"arrived_rank_mean": levels[:, 0]}

    def label_basis(self, levels: Floats) -> Floats:
        """A quadratic, since errors tend to be larger at both ends of the label's range."""
        return np.column_stack([np.ones(len(levels)), levels, levels**2])

    def calibration_inputs(self, outputs: LabelledOutputs) -> dict[str, CalibrationInput]:
        shared = CalibrationInput(outputs.prediction, predicted=np.zeros(len(outputs), bool))
        return dict.fromkeys(_CALIBRATION_MODELS, shared)

    def calibration_outcomes(self, outputs: LabelledOutputs) -> dict[str, CalibrationOutcome]:
        error = _absolute_error(outputs)
        return {
            "label": CalibrationOutcome("identity", self.label_levels(outputs)[:, 0]),
            "absolute": CalibrationOutcome("log", error),
            "squared": CalibrationOutcome("log", error**2),
        }

    def expectations(self, outputs: LabelledOutputs, calibrated: dict[str, Floats]) -> Floats:
        return np.column_stack([calibrated[name] for name in _CALIBRATION_MODELS])

    def accumulate_expected(self, outputs: LabelledOutputs, expected: Floats) -> MetricAccumulator:
        _, absolute, squared = expected.T
        # Only the standard error of the RMSE needs the fourth power, so errors are taken to be normal for that.
        return MetricAccumulator(_error_sums(absolute, squared, _NORMAL_KURTOSIS * squared**2, outputs.weights))

    def expected_losses(self, outputs: LabelledOutputs, expected: Floats, loss: Loss) -> Floats:
        _, absolute_error, _ = expected.T
        return np.asarray(absolute_error)

    def compare_with_expected(self, outputs: LabelledOutputs, levels: Floats, expected: Floats) -> RealisedAndExpected:
        """The excess loss is the absolute error over its expectation, less 1."""
        expected_level, expected_error, _ = expected.T
        error = _absolute_error(outputs)
        error_ratio = error / np.maximum(expected_error, 1e-300)
        return RealisedAndExpected(
            expected_levels=expected_level[:, None],
            residuals=levels - expected_level[:, None],
            excess_loss=np.minimum(error_ratio, _MAX_ERROR_RATIO) - 1,
            error=error,
            expected_error=expected_error,
        )

    def error_codes(self, outputs: LabelledOutputs, comparison: RealisedAndExpected) -> Ints:
        """A regression errs when it misses by more than twice what was expected."""
        return (comparison.excess_loss > 1).astype(np.int64)


def _absolute_error(outputs: LabelledOutputs) -> Floats:
    return np.abs(outputs.label - outputs.prediction)


def _error_sums(absolute: Floats, squared: Floats, fourth: Floats, weights: Floats) -> dict[str, float]:
    """The weighted sums of three powers of the error, over the rows that have one."""
    has_error = np.isfinite(absolute)
    weights = weights[has_error]
    return {
        "rows": float(weights.sum()),
        "absolute": float(weights @ absolute[has_error]),
        "squared": float(weights @ squared[has_error]),
        "fourth": float(weights @ fourth[has_error]),
    }


def _root(name: str, metric: Metric) -> Metric:
    """A metric's square root, with its standard error by the delta method."""
    root = math.sqrt(metric.value)
    standard_error = metric.standard_error / (2 * root) if root else 0.0
    return Metric(name, root, standard_error, metric.reason)
