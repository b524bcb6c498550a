"""May the challenger replace the champion? Both are judged on the same rows, which neither has trained on."""

from typing import NamedTuple

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.retraining.labelled_sample import LEAST_ROWS
from driftloop.core.tasks.losses import Gain, gain

_PROOF = 1.28  # one-sided, at 10%: the refit gains more rows still, and probation catches a mistake
_LEAST_GAIN = 0.01
_HARM, _HARM_PROOF = 0.1, 3.0


class GateResult(NamedTuple):
    passed: bool
    overall: Gain
    reason: str


def judge(champion: Floats, challenger: Floats, segments: dict[str, Ints], loss: str) -> GateResult:
    overall = gain(champion, challenger)
    if overall.rows < LEAST_ROWS / 2:
        return GateResult(False, overall, f"only {overall.rows} held-out rows have a label and both models' outputs")
    said = f"{loss} {overall.second:.4g} against the champion's {overall.first:.4g}, on {overall.rows:,} held-out rows"
    if overall.z < _PROOF or overall.relative < _LEAST_GAIN:
        return GateResult(False, overall, f"no real gain: {said}")
    for segment, rows in segments.items():
        if harms(part := gain(champion[rows], challenger[rows])):
            return GateResult(
                False, overall, f"worse in {segment} ({part.second:.4g} against {part.first:.4g}); overall, {said}"
            )
    return GateResult(True, overall, said)


def harms(found: Gain) -> bool:
    """Is the second model plainly worse?"""
    return found.z < -_HARM_PROOF and found.relative < -_HARM
