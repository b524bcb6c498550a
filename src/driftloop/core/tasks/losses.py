"""Each row's loss, and the paired comparison of two models on the same rows."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.settings import Loss
from driftloop.core.tasks.target import LabelledOutputs


class Gain(NamedTuple):
    """How much better the second model is than the first."""

    first: float  # mean losses
    second: float
    z: float
    rows: int

    @property
    def relative(self) -> float:
        return float(ratio(self.first - self.second, max(self.first, self.second), 0))


def default_loss(scored: LabelledOutputs) -> Loss:
    """Brier's score where there are probabilities: it is steadier than the error rate, and sees a rare class."""
    if scored.numeric:
        return "mae"
    known = [values[np.isfinite(values)] for values in scored.scores.values()]
    return "brier" if known and all(len(v) and v.min() >= 0 and v.max() <= 1 for v in known) else "error"


def row_losses(scored: LabelledOutputs, loss: Loss) -> Floats:
    """NaN where the label or the output is missing."""
    if scored.numeric:
        return np.abs(scored.label - scored.prediction) ** (2 if loss == "mse" else 1)
    if loss == "error":
        return np.where((scored.label < 0) | (scored.prediction < 0), np.nan, scored.label != scored.prediction)
    if not scored.scores:
        return np.full(len(scored.label), np.nan)
    scores, truth = np.column_stack(list(scored.scores.values())), scored.truth[:, list(scored.scores)]
    if loss == "brier":
        return np.asarray(((scores - truth) ** 2).sum(1))
    given = (scores * truth).sum(1) if scores.shape[1] > 1 else 1 - np.abs(scores - truth)[:, 0]
    return np.asarray(-np.log(np.clip(given, 1e-6, 1)))


def gain(first: Floats, second: Floats) -> Gain:
    both = np.isfinite(first + second)
    if both.sum() < 2:
        return Gain(np.nan, np.nan, 0.0, int(both.sum()))
    first, second = first[both], second[both]
    error = max((first - second).std(ddof=1) / np.sqrt(len(first)), 1e-9 * first.mean(), 1e-300)
    return Gain(float(first.mean()), float(second.mean()), float((first - second).mean() / error), len(first))
