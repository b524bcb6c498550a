"""The heads that a task needs, and the row scores that show where reality parts from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from driftloop.core.data.arrays import Bools, Floats
from driftloop.core.performance.calibration_glm import BinnedFeatures, CalibrationGLM
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import LabelledOutputs, Target

MAX_CHARTED_CLASSES = 50
_RANKS = np.linspace(0.002, 0.998, 250)
_WORST = 6.0  # an error counts for at most this many times its expected size


@dataclass(frozen=True)
class PerformanceEstimator:
    target: Target
    classes: list[str] | None  # None for a numeric label
    quantiles: Floats  # of a numeric label, for its normal scores
    heads: dict[str, CalibrationGLM]
    given_label: Floats  # regressions on the label: what a shift in the label alone would do to each score

    @classmethod
    def fit(cls, target: Target, scored: LabelledOutputs, binned: BinnedFeatures) -> Self:
        classes = None if scored.numeric else scored.classes
        quantiles = np.nanquantile(scored.label, _RANKS) if scored.numeric else np.empty(0)
        estimator = cls(target, classes, quantiles, {}, np.empty((0, 0)))
        if not target.has_outputs:
            return estimator
        if scored.numeric:
            error = np.abs(scored.label - scored.prediction)
            outcomes = {"label": estimator._levels(scored)[:, 0], "absolute": error, "squared": error**2}
            for name, outcome in outcomes.items():
                link = "identity" if name == "label" else "log"
                estimator.heads[name] = CalibrationGLM.fit(link, *estimator._output(scored, 0), binned, outcome)  # type: ignore[arg-type]
        else:
            for index in estimator._modelled:
                head = CalibrationGLM.fit("logit", *estimator._output(scored, index), binned, scored.truth[:, index])
                estimator.heads[scored.classes[index]] = head
        levels, (expected, excess, _, _) = (
            estimator._levels(scored),
            estimator._against(scored, estimator.expect(scored, binned)),
        )
        known = np.isfinite(excess)
        fitted = np.linalg.lstsq(estimator._basis(levels)[known], np.c_[expected, excess][known])[0]
        return cls(target, classes, quantiles, estimator.heads, fitted)

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(name for head in self.heads.values() for name in head.features))

    @property
    def _modelled(self) -> list[int]:
        return [1] if self.target.positive else list(range(len(self.classes or [])))

    @property
    def _charted(self) -> list[int]:
        return self._modelled[:MAX_CHARTED_CLASSES]

    def _output(self, scored: LabelledOutputs, index: int) -> tuple[Floats, Bools]:
        if scored.numeric:
            return scored.prediction, np.zeros(len(scored.prediction), bool)
        return scored.scores.get(index, np.where(scored.prediction < 0, np.nan, 0.0)), scored.prediction == index

    def expect(self, scored: LabelledOutputs, binned: BinnedFeatures) -> Floats:
        """For each row: its classes' probabilities; or its label's normal score, absolute error and squared error."""
        if scored.numeric:
            return np.column_stack([head.predict(*self._output(scored, 0), binned) for head in self.heads.values()])
        chances = np.zeros((len(scored.label), len(scored.classes)))
        for index, head in zip(self._modelled, self.heads.values(), strict=True):
            chances[:, index] = head.predict(*self._output(scored, index), binned)
        if self.target.positive:
            chances[:, 0] = 1 - chances[:, 1]
        return np.asarray(chances / chances.sum(1, keepdims=True))

    def estimate(self, scored: LabelledOutputs, expected: Floats) -> MetricAccumulator:
        """The tally to expect of these rows, labelled or not."""
        return task_for(self.target).accumulate_expected(scored, expected)

    def _levels(self, scored: LabelledOutputs) -> Floats:
        """The label as numbers: a column for each charted class, or its normal score."""
        if not scored.numeric:
            return scored.truth[:, self._charted]
        values, tie = np.unique(self.quantiles, return_inverse=True)
        scores = np.bincount(tie, ndtri(_RANKS)) / np.bincount(tie)
        reach = (values[-1] - values[0]) or 1.0
        ends = np.r_[values[0] - reach, values, values[-1] + reach], np.r_[-6, scores, 6]
        return np.asarray(np.interp(scored.label, *ends))[:, None]

    def _basis(self, levels: Floats) -> Floats:
        return np.c_[np.ones(len(levels)), levels, levels**2 if self.classes is None else levels[:, :0]]

    def _against(self, scored: LabelledOutputs, expected: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Expected levels, loss beyond what was expected, and the error with its expectation."""
        if scored.numeric:
            error, usual = np.abs(scored.label - scored.prediction), expected[:, 1]
            return expected[:, :1], np.minimum(error / np.maximum(usual, 1e-300), _WORST) - 1, error, usual
        truth, picked = scored.truth, scored.prediction[:, None] == np.arange(len(scored.classes))
        # Half the Brier score of the expected probabilities, less its own expectation.
        excess = (expected * (expected - truth)).sum(1)
        return expected[:, self._charted], excess, 1 - (truth * picked).sum(1), 1 - (expected * picked).sum(1)

    def scores(self, scored: LabelledOutputs, expected: Floats | None) -> dict[str, Floats]:
        """Row scores whose means are charted as labels arrive."""
        levels = self._levels(scored)
        suffixes = [""] if scored.numeric else [f":{scored.classes[index]}" for index in self._charted]
        level = "arrived_rank_mean" if scored.numeric else "arrived_share"
        scores = {level + suffix: values for suffix, values in zip(suffixes, levels.T, strict=True)}
        if self.classes is not None and not self.target.positive:
            scores["arrived_unseen_rate"] = np.where(scored.label < 0, np.nan, scored.label >= len(self.classes))
        if expected is None:
            return scores
        expected_levels, excess, error, usual = self._against(scored, expected)
        beyond_label = np.c_[expected_levels, excess] - self._basis(levels) @ self.given_label
        for index, suffix in enumerate(suffixes):
            scores[f"residual{suffix}"] = levels[:, index] - expected_levels[:, index]
            scores[f"output_given_label{suffix}"] = beyond_label[:, index]
        known = 0 * excess
        return scores | {
            "excess_loss": excess,
            "excess_given_label": beyond_label[:, -1],
            "arrived_error": error + known,
            "expected_error": usual + known,
        }
