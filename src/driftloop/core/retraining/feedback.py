"""The record of earlier retrains, and the signs in it that retraining has stopped working or feeds on itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from driftloop.core.data.arrays import Ints, nanmean, ratio
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.tasks.losses import Gain

Outcome = Literal[
    "requested",
    "triggered",
    "awaiting_approval",
    "promoting",
    "promoted",
    "rejected",
    "declined",
    "failed",
    "rolling_back",
    "rolled_back",
]
IN_FLIGHT = ("requested", "awaiting_approval", "promoting", "rolling_back")

_RUN_LENGTH = 3  # retrains in a row that make a pattern; fewer would often do so by chance
_GOOD_GAIN = 0.15  # retraining still pays if either of the last two challengers gained more than this


class RetrainMeasures(NamedTuple):
    """What a retrain's held-out rows showed. A measure that could not be taken is NaN."""

    gain: float = math.nan  # of the challenger, as a share of the loss
    relative_loss: float = math.nan  # the better model's loss as a share of a constant guess's
    label_variance: float = math.nan
    feature_variance: float = math.nan  # the geometric mean over the features

    def as_dict(self) -> dict[str, float]:
        """The measures that were taken, by name."""
        return {name: value for name, value in self._asdict().items() if math.isfinite(value)}


@dataclass(frozen=True)
class Retrain:
    """One retrain, as the policy sees it."""

    window_start: datetime  # of the window whose decision asked for it
    outcome: Outcome
    settled_window: datetime | None = None  # the newest window when it was promoted
    measures: RetrainMeasures = field(default_factory=RetrainMeasures)


class _Trend(NamedTuple):
    """The ratios by which a measure must change, from each retrain to the next and over the whole run."""

    each: float
    overall: float

    def rises(self, values: list[float]) -> bool:
        steady = all(later / earlier > self.each for earlier, later in pairwise(values))
        return _is_whole_run(values) and steady and values[-1] / values[0] > self.overall

    def falls(self, values: list[float]) -> bool:
        steady = all(later / earlier <= self.each for earlier, later in pairwise(values))
        return _is_whole_run(values) and steady and values[-1] / values[0] <= self.overall


# Ratios nearer to 1 would find a feedback loop sooner, and more often take noise for one.
_WORSENING_LOSS = _Trend(each=1.03, overall=1.3)
_NARROWING_LABEL = _Trend(each=0.97, overall=0.7)
_NARROWING_FEATURES = _Trend(each=0.98, overall=0.85)


def measure_retrain(sample: LabelledSample, held_out: Ints, overall: Gain) -> RetrainMeasures:
    """Take the measures that `detect_feedback_loop` follows. `overall` is the gate's comparison on these rows."""
    if not len(held_out):
        return RetrainMeasures()
    outputs, features = sample.outputs.take(held_out), sample.features[held_out]
    best_loss = min(overall.first, overall.second)
    variances = nanmean((features - nanmean(features)) ** 2)
    return RetrainMeasures(
        gain=overall.relative,
        relative_loss=float(ratio(best_loss, sample.task.constant_guess_loss(outputs, sample.loss))),
        label_variance=sample.task.label_variance(outputs),
        feature_variance=float(np.exp(nanmean(np.log(variances[variances > 0])))),
    )


def detect_feedback_loop(
    history: Sequence[Retrain], degraded_since: datetime | None, fresh_models_gain: bool
) -> str | None:
    """A sentence on what shows that retraining has stopped working or is feeding on itself, if anything does.

    `degraded_since` is when the oldest open incident that calls for retraining began. `fresh_models_gain` says that
    probes have since done much better, round after round, which rules out that retraining has stopped working.
    """
    measured = [
        retrain.measures for retrain in history if retrain.outcome != "rolled_back" and retrain.measures.as_dict()
    ]
    latest = measured[-_RUN_LENGTH - 1 :]
    if fresh_models_gain:
        return _narrowing_data(latest)
    return _repeated_rejections(history, degraded_since) or _diminishing_returns(latest) or _narrowing_data(latest)


def _repeated_rejections(history: Sequence[Retrain], degraded_since: datetime | None) -> str | None:
    latest = [retrain for retrain in history if retrain.outcome != "failed"][-_RUN_LENGTH:]
    if degraded_since is None or len(latest) < _RUN_LENGTH:
        return None
    if all(retrain.outcome == "rejected" and retrain.window_start >= degraded_since for retrain in latest):
        return f"the last {_RUN_LENGTH} retrains did not bring back the old performance"
    return None


def _diminishing_returns(latest: list[RetrainMeasures]) -> str | None:
    # A stream that merely keeps changing also has runs of bad luck, but there retraining goes on paying.
    if any(measures.gain > _GOOD_GAIN for measures in latest[-2:]):
        return None
    losses = [measures.relative_loss for measures in latest if measures.relative_loss > 0]
    if not _WORSENING_LOSS.rises(losses):
        return None
    return (
        f"the last {_RUN_LENGTH} retrains each recovered less than the one before: the best loss went from "
        f"{losses[0]:.0%} to {losses[-1]:.0%} of a constant guess's"
    )


def _narrowing_data(latest: list[RetrainMeasures]) -> str | None:
    labels = [measures.label_variance for measures in latest if measures.label_variance > 0]
    features = [measures.feature_variance for measures in latest if measures.feature_variance > 0]
    if not (_NARROWING_LABEL.falls(labels) and _NARROWING_FEATURES.falls(features)):
        return None
    return (
        f"over the last {_RUN_LENGTH} retrains the label's variance shrank by {1 - labels[-1] / labels[0]:.0%} and "
        f"the features' by {1 - features[-1] / features[0]:.0%}, as if the model were choosing its own data"
    )


def _is_whole_run(values: list[float]) -> bool:
    """A run of changes needs a value from before it, too."""
    return len(values) > _RUN_LENGTH
