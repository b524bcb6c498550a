"""The ways in which performance can fall short of its standard. Each is vectorised over runs of days and groups."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.health.performance import Performance
from driftloop.core.health.standard import Level, Standard, relative_loss
from driftloop.core.tasks.registry import Loss

# The least rise in the loss that is harm. An absolute error moves further with the seasons than a bounded loss does.
_HARMFUL_LOSS_RATIO: dict[Loss, float] = {"brier": 1.2, "error": 1.25, "mae": 1.3}
# The loss must also rise against a constant guess's, by this share of that. Else the labels have only got more varied.
_RELATIVE_LOSS_SHARE = 0.8
_LEAST_LOSS = 1e-12  # stands in for a loss of zero, which has no logarithm

_LOST_SHARE_OF_LEAD = 0.5  # ROC AUC has collapsed once it has lost this much of its lead over 0.5
_MIN_ROC_AUC_FALL = 0.1  # a weak model's moves by less with the seasons
_LOST_SHARE_OF_RECALL = 0.6  # a season of low scores can halve it while the model is still right
_MIN_STANDARD_RECALL = 0.2  # below this, the cutoff is not one that anybody acts on
_CALIBRATION_FACTOR = 3  # seasons can halve or double the rate of positives


class Shortfall(NamedTuple):
    """How far performance falls short: 0 at the standard, and 1 where it counts as harm. NaN if it cannot be told."""

    size: Floats
    standard_error: Floats

    @property
    def z(self) -> Floats:
        return ratio(self.size, self.standard_error, np.inf)


ShortfallOf = Callable[[Floats], Shortfall]  # from an array of sums


def allowed_loss(performance: Performance, level: Level) -> Floats:
    """The standard's loss, or more if the estimator takes these rows to be harder than the standard's."""
    difficulty = np.fmax(ratio(performance.expected_loss, level.expected_loss), 1)
    return np.maximum(level.loss * difficulty, _LEAST_LOSS)


def loss_shortfall(performance: Performance, standard: Standard, level: Level) -> Shortfall:
    """Of any group of rows, whose standard is `level`."""
    harmful_rise = np.log(_HARMFUL_LOSS_RATIO[standard.loss_name])
    loss = np.maximum(performance.loss, _LEAST_LOSS)
    allowed = allowed_loss(performance, level)
    rise = np.log(loss / allowed)
    relative = ratio(
        relative_loss(Level.of(performance.sums), standard.loss_name), relative_loss(level, standard.loss_name)
    )
    relative_rise = np.log(np.maximum(relative, _LEAST_LOSS))
    variance = ratio(performance.loss_variance, performance.rows)
    # Dividing by the logarithmic mean of the two losses gives the rise the z of their plain difference.
    error = _error_of_difference(variance, performance, standard, level) / (allowed * exprel(rise))
    return Shortfall(np.fmin(rise, relative_rise / _RELATIVE_LOSS_SHARE) / harmful_rise, error / harmful_rise)


def loss(performance: Performance, standard: Standard) -> Shortfall:
    """The Brier score, error rate or mean absolute error is higher than harder rows or more varied labels explain."""
    return loss_shortfall(performance, standard, standard.overall)


def roc_auc(performance: Performance, standard: Standard) -> Shortfall:
    """The scores no longer rank the rows. Where positives are rare, the loss hardly shows that."""
    harmful_fall = np.maximum(_LOST_SHARE_OF_LEAD * (standard.roc_auc - 0.5), _MIN_ROC_AUC_FALL)
    error = _error_of_difference(performance.roc_auc_variance, performance, standard, standard.overall)
    return Shortfall((standard.roc_auc - performance.roc_auc) / harmful_fall, error / harmful_fall)


def recall(performance: Performance, standard: Standard) -> Shortfall:
    """The predictions miss the positives that they used to catch."""
    usual = standard.recall if standard.recall >= _MIN_STANDARD_RECALL else np.nan
    harmful_fall = _LOST_SHARE_OF_RECALL * usual
    midway = (usual + performance.recall) / 2
    variance = ratio(midway * (1 - midway), performance.positives)
    error = _error_of_difference(variance, performance, standard, standard.overall)
    return Shortfall((usual - performance.recall) / harmful_fall, error / harmful_fall)


def calibration(performance: Performance, standard: Standard) -> Shortfall:
    """The rarer class comes several times more often, or less often, than the scores say."""
    if np.isnan(standard.mean_score):
        unknown = np.full(np.shape(performance.rows), np.nan)
        return Shortfall(unknown, unknown)
    rates = np.array([performance.positive_rate, performance.mean_score])
    usual_rates = np.array([standard.positive_rate, standard.mean_score])
    if standard.positive_rate > 0.5:
        rates, usual_rates = 1 - rates, 1 - usual_rates
    observed, predicted = rates * performance.rows + 0.5  # half a row keeps the logarithm of none finite
    usual_observed, usual_predicted = usual_rates * standard.overall.rows + 0.5
    # A model that was trained on balanced classes is off by a steady factor, so only a greater one counts.
    growth = np.abs(np.log(observed / predicted)) - np.abs(np.log(usual_observed / usual_predicted))
    error = np.sqrt(standard.design_effect * (1 / observed + 1 / usual_observed))
    harmful_growth = np.log(_CALIBRATION_FACTOR)
    return Shortfall(growth / harmful_growth, error / harmful_growth)


def _error_of_difference(variance: Floats, performance: Performance, standard: Standard, level: Level) -> Floats:
    """Given the variance of a figure over independent rows. The standard's rows are taken to vary as these do."""
    return np.asarray(np.sqrt(standard.design_effect * variance * (1 + ratio(performance.rows, level.rows))))


Measure = Callable[[Performance, Standard], Shortfall]
# The first that shows harm gives its figures.
MEASURES: dict[str, Measure] = {"loss": loss, "roc_auc": roc_auc, "recall": recall, "calibration": calibration}


def shortfall_of(measure: str, standard: Standard) -> ShortfallOf:
    """One of the `MEASURES`, as a function of the sums of all rows."""
    return lambda sums: MEASURES[measure](Performance(sums), standard)
