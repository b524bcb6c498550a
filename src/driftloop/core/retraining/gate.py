"""Decides whether the challenger may replace the champion, on rows that neither has trained on."""

from typing import NamedTuple

from driftloop.core.data.arrays import Array, Floats, Ints
from driftloop.core.retraining.labelled_sample import MIN_TEST_ROWS
from driftloop.core.tasks.losses import Gain, gain

# One-sided at 10%. That is lenient because the refit gains more rows still, and probation catches a mistake.
_MIN_Z = 1.28
_MIN_GAIN = 0.01  # as a share of the loss
# Every segment is tested, so harm must be both large and certain, or some segment would always fail by chance.
_HARM = 0.1
_HARM_Z = 3.0


class GateResult(NamedTuple):
    """Whether the challenger passed, and why."""

    passed: bool
    overall: Gain  # of the challenger over the champion
    reason: str


def evaluate(champion: Floats, challenger: Floats, labels: Array, segments: dict[str, Ints], loss: str) -> GateResult:
    """Compare the models' row losses. The challenger must be better overall, and clearly worse in no segment."""
    overall = gain(champion, challenger)
    if overall.rows < MIN_TEST_ROWS:
        return GateResult(False, overall, f"only {overall.rows} held-out rows have a label and both models' outputs")
    if labels.min() == labels.max():  # a model that has learnt a stuck label would have a perfect score
        return GateResult(False, overall, f"all {len(labels):,} held-out rows have the same label")
    figures = f"{loss} {overall.second:.4g} against the champion's {overall.first:.4g}"
    summary = f"{figures}, on {overall.rows:,} held-out rows"
    if overall.z < _MIN_Z or overall.relative < _MIN_GAIN:
        return GateResult(False, overall, f"no real gain: {summary}")
    for segment, rows in segments.items():
        in_segment = gain(champion[rows], challenger[rows])
        if is_clearly_worse(in_segment):
            harm = f"worse in {segment} ({in_segment.second:.4g} against {in_segment.first:.4g})"
            return GateResult(False, overall, f"{harm}; overall, {summary}")
    return GateResult(True, overall, summary)


def evaluate_refit(passed: GateResult, champion: Floats, trial: Floats, refit: Floats, loss: str) -> GateResult:
    """The result of a trial model that has passed, unless its refit is clearly worse and no longer beats the champion.

    The refit has trained on the held-out rows, so they can show that it has gone wrong, but not that it is good.
    """
    against_champion = gain(champion, refit)
    if against_champion.relative >= _MIN_GAIN or not is_clearly_worse(gain(trial, refit)):
        return passed
    figures = f"{loss} {against_champion.second:.4g} against the champion's {against_champion.first:.4g}"
    return GateResult(False, against_champion, f"the model refitted on all the rows is no better: {figures}")


def is_clearly_worse(comparison: Gain) -> bool:
    """Whether the second model is worse than the first by much, and beyond doubt."""
    return comparison.z < -_HARM_Z and comparison.relative < -_HARM
