"""Predicts a row's label or error from the model's output and a few features, as they were related in the reference.

The calibration model is a small generalised linear model with a Gaussian prior on its coefficients:

    link(expected outcome) = intercept + spline(output) + step[predicted] + sum of (offset[bin] + slope[bin] * output)

The spline is piecewise linear. The sum is over the few features that the output does not account for. The model is
stored as plain coefficients, and only fitting it needs scikit-learn.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import chdtrc, expit, logit

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.tasks.base import CalibrationInput, CalibrationOutcome, Link

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The quantiles of the output at which the spline bends. With few rows, more knots would fit noise.
_MANY_KNOTS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_FEW_KNOTS = (0, 0.5, 1)
_ROWS_FOR_MANY_KNOTS = 2_000

_PRIOR_SD = 0.3  # of a coefficient, which pulls that of a bin with few rows towards 0
_SPLINE_SCALE = 20.0  # the spline's columns are multiplied by this, so that the prior hardly holds it back

_MAX_FEATURES = 16
_ROWS_PER_FEATURE = 1_000  # each feature adds up to 100 coefficients
_FEATURE_ALPHA = 0.01  # the chance of admitting any feature that is irrelevant (Bonferroni)
_MIN_BIN_ROWS = 30  # with fewer, a bin's term in the score test is too far from chi-squared
_PROBABILITY_MARGIN = 1e-4  # keeps the logits of 0 and 1 finite


@dataclass(frozen=True)
class CalibrationGLM:
    """One fitted calibration model.

    `coefficients` holds, in order: the spline's height at each knot, one that is unused, the step for rows that are
    not and that are predicted, and then each feature's offsets and slopes.
    """

    link: Link
    probability: bool  # the output is a probability, so the spline runs along its logit
    knots: Floats
    features: list[str] = field(default_factory=list)
    coefficients: Floats = field(default_factory=lambda: np.empty(0))
    intercept: float = 0.0

    @classmethod
    def fit(cls, inputs: CalibrationInput, outcome: CalibrationOutcome, binned: BinnedFeatures) -> Self:
        """Fit on the output alone, and again with any features that explain the residuals."""
        rows = np.flatnonzero(np.isfinite(inputs.output) & np.isfinite(outcome.values))
        output = inputs.output[rows] if len(rows) else np.zeros(1)
        probability = outcome.link == "logit" and bool(output.min() >= 0 and output.max() <= 1)
        knot_levels = _MANY_KNOTS if len(rows) >= _ROWS_FOR_MANY_KNOTS else _FEW_KNOTS
        knots = np.unique(np.quantile(_logit(output) if probability else output, knot_levels))

        model = cls(outcome.link, probability, knots)._fit_coefficients(inputs, outcome.values, binned, rows)
        residuals = (outcome.values - model.predict(inputs, binned))[rows]
        centred = model._centred(inputs.output, model._position(inputs.output))[rows]
        features = _select_features(binned, rows, residuals, centred)
        if not features:
            return model
        return replace(model, features=features)._fit_coefficients(inputs, outcome.values, binned, rows)

    def predict(self, inputs: CalibrationInput, binned: BinnedFeatures) -> Floats:
        """Each row's expected outcome; NaN where the output is missing."""
        widths = self._block_widths(binned)
        spline, _, step, *by_feature = np.split(self.coefficients, np.cumsum(widths)[:-1])
        position = self._position(inputs.output)
        # A linear spline's coefficients are its heights at the knots, so evaluating it is interpolation.
        total = self.intercept + np.interp(position, np.arange(len(spline)), _SPLINE_SCALE * spline)
        total += self._step_scale * step[inputs.predicted.astype(np.int64)]
        if self.features:
            centred = self._centred(inputs.output, position)
            for name, offsets, slopes in zip(self.features, by_feature[::2], by_feature[1::2], strict=True):
                bins = binned.bins(name)
                total += offsets[bins] + slopes[bins] * centred
        total[np.isnan(inputs.output)] = np.nan
        return _inverse_link(self.link, total)

    @property
    def _step_scale(self) -> float:
        """Where the output is too coarse for a curve, the step does the spline's work and is as free as it."""
        return 1.0 if len(self.knots) > 2 else _SPLINE_SCALE

    def _block_widths(self, binned: BinnedFeatures) -> list[int]:
        """How many coefficients each term has, in their stored order."""
        widths = [len(self.knots), 1, 2]
        for name in self.features:
            widths += [binned.width(name)] * 2
        return widths

    def _position(self, output: Floats) -> Floats:
        """The output's place along the knots: 2.5 is half-way from the third to the fourth."""
        values = _logit(output) if self.probability else output
        return np.asarray(np.interp(np.nan_to_num(values), self.knots, np.arange(len(self.knots))))

    def _centred(self, output: Floats, position: Floats) -> Floats:
        """The output on a scale from -1 to 1, which the slopes multiply."""
        if self.probability:
            return np.asarray(2 * np.clip(np.nan_to_num(output), 0, 1) - 1)
        return 2 * position / max(len(self.knots) - 1, 1) - 1

    def _design_matrix(self, inputs: CalibrationInput, binned: BinnedFeatures, rows: Ints) -> "csr_array":
        """A column for each coefficient, and a row for each of these rows."""
        from scipy import sparse

        output, ones = inputs.output[rows], np.ones(len(rows))
        position = self._position(output)
        blocks = [
            sparse.csr_array(_SPLINE_SCALE * _spline_basis(position, len(self.knots))),
            sparse.csr_array((len(rows), 1)),
            _one_entry_per_row(inputs.predicted[rows].astype(np.int64), self._step_scale * ones, width=2),
        ]
        centred = self._centred(output, position)
        for name in self.features:
            bins, width = binned.bins(name)[rows], binned.width(name)
            blocks += [_one_entry_per_row(bins, ones, width), _one_entry_per_row(bins, centred, width)]
        return sparse.hstack(blocks, format="csr")

    def _fit_coefficients(self, inputs: CalibrationInput, outcome: Floats, binned: BinnedFeatures, rows: Ints) -> Self:
        outcome = outcome[rows]
        if len(outcome) < 2 or outcome.min() == outcome.max():
            coefficients = np.zeros(sum(self._block_widths(binned)))
            intercept = _apply_link(self.link, float(outcome.mean()) if len(outcome) else 0.5)
        else:
            coefficients, intercept = _regress(self.link, self._design_matrix(inputs, binned, rows), outcome)
        return replace(self, coefficients=coefficients, intercept=intercept)


def _spline_basis(position: Floats, knots: int) -> Floats:
    """The linear B-spline basis with knots at 0, 1, 2 and so on."""
    from sklearn.preprocessing import SplineTransformer

    if knots == 1:  # the output is constant, and SplineTransformer needs two knots
        return np.ones((len(position), 1))
    return np.asarray(SplineTransformer(degree=1, knots=np.arange(knots)[:, None]).fit_transform(position[:, None]))


def _one_entry_per_row(columns: Ints, values: Floats, width: int) -> "csr_array":
    from scipy import sparse

    row_starts = np.arange(len(values) + 1, dtype=np.int32)
    return sparse.csr_array((values, columns.astype(np.int32), row_starts), shape=(len(values), width))


def _regress(link: Link, design: "csr_array", outcome: Floats) -> tuple[Floats, float]:
    """The coefficients and the intercept. Each penalty is the prior, in that estimator's own terms."""
    from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

    prior_variance = _PRIOR_SD**2
    if link == "logit":
        # Weighting every row sets the prior's variance. scikit-learn's parameter for it differs between versions.
        weights = np.full(len(outcome), prior_variance)
        model = LogisticRegression(solver="newton-cholesky").fit(design, outcome, sample_weight=weights)
        return model.coef_[0], float(model.intercept_[0])
    if link == "identity":
        model = Ridge(alpha=outcome.var() / prior_variance, solver="sparse_cg", tol=1e-8).fit(design, outcome)
        return model.coef_, float(model.intercept_)
    # The outcome is scaled to a mean of 1, so that the prior's strength does not depend on its unit.
    mean = outcome.mean()
    model = PoissonRegressor(alpha=1 / (prior_variance * len(outcome)), solver="newton-cholesky")
    model.fit(design, outcome / mean)
    return model.coef_, float(model.intercept_ + np.log(mean))


def _select_features(binned: BinnedFeatures, rows: Ints, residuals: Floats, centred: Floats) -> list[str]:
    """The features that explain the residuals, the most significant first."""
    p_values = {
        name: _score_test(binned.bins(name)[rows], binned.width(name), residuals, centred) for name in binned.names
    }
    affordable = min(_MAX_FEATURES, len(rows) // _ROWS_PER_FEATURE)
    best = sorted(p_values, key=lambda name: p_values[name])[:affordable]
    return [name for name in best if p_values[name] < _FEATURE_ALPHA / len(p_values)]


def _score_test(bins: Ints, width: int, residuals: Floats, centred: Floats) -> float:
    """The p-value of a score test that the residuals have no offset and no slope in any bin.

    Each bin adds (sum of r)^2 / (sum of r^2) to a chi-squared statistic twice: with r as the residual, and with r as
    the residual times the output's deviation from its mean in that bin.
    """
    counts = np.bincount(bins, minlength=width)
    tested = counts >= _MIN_BIN_ROWS
    deviations = centred - ratio(np.bincount(bins, centred, width), counts, 0)[bins]
    statistic = 0.0
    for scores in (residuals, residuals * deviations):
        by_bin = ratio(np.bincount(bins, scores, width) ** 2, np.bincount(bins, scores**2, width), 0)
        statistic += by_bin[tested].sum()
    degrees_of_freedom = max(2 * tested.sum() - 2, 1)
    return float(chdtrc(degrees_of_freedom, statistic))


def _logit(probability: Floats | float) -> Floats:
    return np.asarray(logit(np.clip(probability, _PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)))


def _apply_link(link: Link, mean: float) -> float:
    if link == "logit":
        return float(_logit(mean))
    return float(np.log(mean + 1e-300)) if link == "log" else mean


def _inverse_link(link: Link, values: Floats) -> Floats:
    if link == "logit":
        return np.asarray(expit(values))
    return np.exp(values) if link == "log" else values
