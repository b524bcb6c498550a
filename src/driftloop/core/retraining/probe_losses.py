"""The loss by which a probe compares a fresh model with the logged outputs."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.tasks.registry import Loss
from driftloop.core.tasks.target import LabelledOutputs

ProbeLoss = Loss | Literal["miss_rate"]

LOSS_NAMES: dict[ProbeLoss, str] = {
    "error": "error rate",
    "brier": "Brier score",
    "log_loss": "log loss",
    "mae": "mean absolute error",
    "mse": "mean squared error",
    "miss_rate": "share of positives missed, with as many rows flagged,",
}

_POSITIVE = 1  # the class's index, in a binary task
_RARE_SHARE = 0.1  # with fewer positives than this, flagging nothing often has the lowest error rate
_VERY_RARE_SHARE = 0.02  # with fewer, a model can lose all its skill and hardly move its Brier score
_INFLATED_SCORES = 3  # a mean score of this many times the share of positives comes from class weights, not from drift


class RowLosses(NamedTuple):
    """Both models' losses on the same rows; NaN where a row does not count."""

    loss: ProbeLoss
    logged: Floats
    fresh: Floats


def row_losses(
    sample: LabelledSample, weights: Floats, test: Ints, fresh: LabelledOutputs, configured: Loss | None
) -> RowLosses:
    """Compare on the `test` rows, by the monitor's own loss if it names one, and else by one that suits the model."""
    task, logged = sample.task, sample.outputs.take(test)
    loss = configured or _suitable_loss(sample, weights, task.default_loss(logged))
    if loss == "miss_rate":
        return _misses(logged, fresh, weights[test])
    same_scores = replace(fresh, scores={index: fresh.scores[index] for index in logged.scores})
    return RowLosses(loss, task.row_losses(logged, loss), task.row_losses(same_scores, loss))


def _suitable_loss(sample: LabelledSample, weights: Floats, default: Loss) -> ProbeLoss:
    """The task's default loss, unless positives are too rare for it."""
    if not sample.task.spec.has_positive_class:
        return default
    positive_share = np.average(sample.outputs.label == _POSITIVE, weights=weights)
    if positive_share >= _RARE_SHARE:
        return default
    # Without true probabilities in the logs, any fresh model would win just by flagging fewer rows.
    if default == "error":
        return "miss_rate"
    mean_score = np.average(np.nan_to_num(sample.outputs.scores[_POSITIVE]), weights=weights)
    if mean_score > _INFLATED_SCORES * positive_share:
        return "miss_rate"
    return "log_loss" if positive_share < _VERY_RARE_SHARE else default


def _misses(logged: LabelledOutputs, fresh: LabelledOutputs, weights: Floats) -> RowLosses:
    """Which positives each model misses, when the fresh one flags as many rows as the logged one did."""
    logged_flags = logged.prediction == _POSITIVE
    likeliest_first = np.argsort(-fresh.scores[_POSITIVE], kind="stable")
    fresh_flags = np.empty(len(logged), bool)
    fresh_flags[likeliest_first] = np.cumsum(weights[likeliest_first]) <= weights[logged_flags].sum()
    counts = (logged.label == _POSITIVE) & (logged.prediction >= 0)
    return RowLosses("miss_rate", np.where(counts, ~logged_flags, np.nan), np.where(counts, ~fresh_flags, np.nan))
