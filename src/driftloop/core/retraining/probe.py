"""Gathers evidence that a fresh model would do better, a round at a time.

A probe fits a quick model to the rounds before, and compares it with the logged outputs. Both face the same rows, so
cases that merely got harder count for neither.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil, isfinite

import msgspec

from driftloop.core.data.windows import DAY, Calendar, Window
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.tasks.losses import gain

TRAINING_ROUNDS = 4  # of a probe's quick model
_ROWS_PER_ROUND = 120  # more would make each comparison surer, and a retrain later
_MAX_ROUND_LENGTH = 28  # in days, or in windows if those are longer
_DAYS_A_WEEK = 7

_SLACK = 0.02  # a gain this small is not worth having
_RETRAIN_AT = 0.2  # of regret: as 9% better for three rounds, or 22% for one
_OVERWHELMING_AT = 3 * _RETRAIN_AT
_MIN_Z = 1  # of the latest probe, so that a retrain does not start on old evidence alone
_UNATTAINED_DECAY = 0.97  # each round, so that a rejection is forgotten in time


def round_calendar(calendar: Calendar, typical_rows: float) -> Calendar:
    """The monitor's rounds: the shortest runs of windows, at least a day, with enough rows to compare two models on.

    A round of several days is made whole weeks, so that each has the same weekdays.
    """
    unit = max(calendar.size, DAY)
    rows_per_unit = max(typical_rows * (unit / calendar.size), 1)
    units = min(ceil(_ROWS_PER_ROUND / rows_per_unit), _MAX_ROUND_LENGTH)
    if unit == DAY and units > 1:
        units = _DAYS_A_WEEK * ceil(units / _DAYS_A_WEEK)
    return Calendar(unit * units, calendar.zone)


def tested_round(rounds: Calendar, now: datetime, delay: timedelta) -> Window:
    """The newest round whose labels are in, given how long labels take."""
    incomplete = rounds.at(now - delay)
    return rounds.at(incomplete.start - timedelta(seconds=1))


@dataclass(frozen=True)
class RetrainProbe:
    """How much better a quick fresh model did than the logged outputs, in one round."""

    tested: Window
    gain: float  # as a share of the loss
    z: float


def run_probe(sample: LabelledSample, tested: Window, now: datetime) -> RetrainProbe | None:
    """Probe a round with the labels that had arrived by now. None if they are too few."""
    training_span = Window(tested.start - TRAINING_ROUNDS * (tested.end - tested.start), tested.start)
    train, test = sample.labelled_rows(training_span, now), sample.labelled_rows(tested, now)
    comparison = gain(sample.logged_losses[test], sample.quick_model_losses(train, test))
    if not isfinite(comparison.first):
        return None
    return RetrainProbe(tested, comparison.relative, comparison.z)


class Regret(msgspec.Struct, rename={"unattained_gain": "standing", "last_retrain": "answered"}):
    """What has been lost by not retraining: a CUSUM of the probes' gains.

    Each round, total = max(total + gain - unattained_gain - slack, 0).
    """

    total: float = 0.0
    gain: float = 0.0  # of the latest probe
    z: float = 0.0  # likewise
    unattained_gain: float = 0.0  # what probes showed but the trainer could not deliver
    last_retrain: datetime | None = None  # the latest that reset the total, by its decision's window

    def add(self, probe: RetrainProbe) -> None:
        self.gain, self.z = probe.gain, probe.z
        self.total = max(self.total + probe.gain - self.unattained_gain - _SLACK, 0.0)
        self.unattained_gain *= _UNATTAINED_DECAY

    def reset_after(self, retrain: datetime, rejected: bool) -> None:
        """Start again, once for each finished retrain. After a rejection, the same gain is no reason for another."""
        if retrain == self.last_retrain:
            return
        self.last_retrain = retrain
        self.total = 0.0
        self.unattained_gain = max(self.gain, 0.0) if rejected else 0.0

    @property
    def justifies_retraining(self) -> bool:
        return self.total > _RETRAIN_AT and self.z > _MIN_Z and self.gain > self.unattained_gain

    @property
    def is_overwhelming(self) -> bool:
        """Whether fresh models have done so much better that retraining cannot be said to have stopped working."""
        return self.total > _OVERWHELMING_AT
