"""Evidence that a fresh model would do better, gathered a round at a time.

Both models face the same rows, so cases that merely got harder count for neither.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil, isfinite

from driftloop.core.data.windows import DAY, Calendar, Window
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.tasks.losses import gain

TRAINING_ROUNDS = 4
_ROWS_A_ROUND = 120
_SLACK = 0.02  # a gain this small is not worth having
_WORTH_IT = 0.2  # as 9% better for three rounds, or 22% for one


def rounds(calendar: Calendar, typical_rows: float) -> Calendar:
    """A round is the shortest run of windows, at least a day, with enough rows to compare two models on."""
    size = max(calendar.size, DAY)
    count = min(ceil(_ROWS_A_ROUND / max(typical_rows * (size / calendar.size), 1)), 28)
    return Calendar(size * (7 * ceil(count / 7) if size == DAY and count > 1 else count), calendar.zone)


@dataclass(frozen=True)
class RetrainProbe:
    tested: Window
    gain: float  # as a share of the loss
    z: float


def tested_round(calendar: Calendar, now: datetime, delay: timedelta) -> Window:
    """The newest round whose labels are in."""
    return calendar.at(calendar.at(now - delay).start - timedelta(seconds=1))


def assess(recent: LabelledSample, tested: Window, now: datetime) -> RetrainProbe | None:
    earlier = Window(tested.start - TRAINING_ROUNDS * (tested.end - tested.start), tested.start)
    test = recent.known(tested, now)
    found = gain(recent.served[test], recent.fresh_losses(recent.known(earlier, now), test))
    return RetrainProbe(tested, found.relative, found.z) if isfinite(found.first) else None


@dataclass
class Regret:
    """What has been lost by not retraining, summed over rounds and never below zero."""

    total: float = 0.0
    gain: float = 0.0  # in the latest round
    z: float = 0.0
    standing: float = 0.0  # a gain that our quick model shows but the trainer could not deliver
    answered: datetime | None = None  # the latest retrain that has been allowed for

    def add(self, probe: RetrainProbe) -> None:
        self.gain, self.z = probe.gain, probe.z
        self.total = max(self.total + probe.gain - self.standing - _SLACK, 0.0)
        self.standing *= 0.97

    def answer(self, retrain: datetime, rejected: bool) -> None:
        if retrain != self.answered:
            self.answered, self.total, self.standing = retrain, 0.0, max(self.gain, 0.0) * rejected

    @property
    def worth_it(self) -> bool:
        return self.total > _WORTH_IT and self.z > 1 and self.gain > self.standing

    @property
    def overwhelming(self) -> bool:
        return self.total > 3 * _WORTH_IT
