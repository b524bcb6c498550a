"""Plans a retrain: which rows to train on, which to hold out, and whether to start afresh."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import numpy as np

from driftloop.core.data.arrays import Ints, nanmean
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import EPOCH, Window, from_micros, micros
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.retraining.labelled_sample import MIN_TRAINING_ROWS, LabelledSample
from driftloop.core.statistics.statistic_set import compare_profiles

TrainingMode = Literal["fine_tune", "from_scratch"]

_TRIED_ROUNDS = (16, 8, 4, 2)  # lengths of history; the longest is first, so that it wins a tie
MAX_TRAINING_ROUNDS = max(_TRIED_ROUNDS)
LOOKBACK_ROUNDS = 2 * MAX_TRAINING_ROUNDS  # all used if the longest did best and older inputs are alike

_MIN_ROWS_TO_SPLIT = 2 * MIN_TRAINING_ROWS
# The last round is held out. If it has few rows, so is at least this share of those of the last few rounds.
_MIN_HOLDOUT_SHARE = 1 / 8
_RECENT_ROUNDS = 4
_TRAINING_SHARE_AFTER_CHANGE = 0.6  # the challenger must see some rows from after a change before it is tested on them
_PENALTY_BEFORE_CHANGE = 0.03  # on the log of the loss: rows from before a change must earn their place by about 3%

# Distances between two periods' inputs, each the largest over the features.
_ALIKE = {"ks": 0.1, "js": 0.02, "kl": 0.1}  # within all of these, the inputs count as the same
_NEAR = {"ks": 0.3, "js": 0.1, "kl": 0.5}  # beyond any of these, the champion is a poor start for fine-tuning
_LARGE_LOSS_RATIO = 1.25  # as it is if its loss has grown by this

_MICROS_A_SECOND = 1_000_000


@dataclass(frozen=True)
class Plan:
    """Train on rows from `start` to `holdout`, leave out `excluded`, and use no label that came after `as_of`."""

    start: datetime
    holdout: datetime  # from here to `end`, rows are kept back for the gate
    end: datetime
    as_of: datetime
    excluded: list[Window]
    mode: TrainingMode
    reason: str
    # When a model was asked for, by the real clock. The store's own times are in whole seconds.
    requested_at: datetime | None = None


def make_plan(
    sample: LabelledSample,
    round_size: timedelta,
    end: datetime,
    as_of: datetime,
    change: datetime | None,
    excluded: list[Window],
) -> Plan | None:
    """Plan a retrain on the sample's rows before `end`, or return None if too few have labels.

    `change` is when the relation between the inputs and the label changed, if an incident says so.
    """
    rows = sample.labelled_rows(Window(EPOCH, end), as_of, excluded)
    if len(rows) < _MIN_ROWS_TO_SPLIT:
        return None
    planner = _Planner(sample, rows, round_size, change)
    start, reason = planner.choose_start()
    mode, distances = planner.choose_mode()
    first_time = planner.times[start]
    moved_by = ", ".join(f"{name.upper()} {value:.2f}" for name, value in distances.items())
    return Plan(
        start=from_micros(_whole_second(first_time)),
        holdout=from_micros(_whole_second(planner.times[planner.holdout])),
        end=end,
        as_of=as_of,
        excluded=[span for span in excluded if micros(span.end) > first_time],
        mode=mode,
        reason=f"{reason}; the inputs moved by at most {moved_by}",
    )


class _Planner:
    """Makes a plan's choices. A position is an index into `rows`, which are in time order; times are microseconds."""

    def __init__(self, sample: LabelledSample, rows: Ints, round_size: timedelta, change: datetime | None) -> None:
        self._sample = sample
        self._rows = rows
        self._round = round_size // timedelta(microseconds=1)
        self.times = sample.arrivals.time[rows]
        self._has_change = change is not None
        self._change = self._position_at(micros(change)) if change else 0
        self.holdout = self._choose_holdout()

    def choose_start(self) -> tuple[int, str]:
        """The position of the first row to train on, and the reason for it."""
        losses = self._trial_losses_by_start()
        start = min(losses, key=lambda position: losses[position], default=0)
        if start > 0 and start == self._change:
            return start, "the rows before the change no longer help"
        if start > 0 and start == min(losses) and not self._has_change:
            distances = self._input_distances(self._rows[:start], self._rows[start:])
            if _within(distances, _ALIKE):
                return 0, "older rows still help, and their inputs are like today's"
        return start, "it is the history on which quick trial models did best"

    def choose_mode(self) -> tuple[TrainingMode, dict[str, float]]:
        """Whether the drift is small enough for fine-tuning, and how far the inputs have moved."""
        before = self._rows[: self._change or len(self._rows) // 2]
        after = self._rows[self._change or self.holdout :]
        distances = self._input_distances(before, after)
        loss_before = nanmean(self._sample.logged_losses[before])
        loss_now = nanmean(self._sample.logged_losses[self._rows[self.holdout :]])
        if not _within(distances, _NEAR) or loss_now > _LARGE_LOSS_RATIO * loss_before:
            return "from_scratch", distances
        return "fine_tune", distances

    def _position_at(self, time: int) -> int:
        """The position of the first row at or after a time."""
        return int(np.searchsorted(self.times, time))

    def _start_of_last(self, rounds: int) -> int:
        """The position at which the last so many rounds begin."""
        return self._position_at(int(self.times[-1]) + 1 - rounds * self._round)

    def _choose_holdout(self) -> int:
        """The position of the first held-out row. At most half the rows are held out."""
        total = len(self._rows)
        recent_rows = total - self._start_of_last(_RECENT_ROUNDS)
        fewest_held = max(MIN_TRAINING_ROWS, int(_MIN_HOLDOUT_SHARE * recent_rows))
        holdout = min(self._start_of_last(1), total - fewest_held)
        rows_since_change = total - self._change
        if self._has_change and rows_since_change >= _MIN_ROWS_TO_SPLIT:
            holdout = max(holdout, self._change + int(_TRAINING_SHARE_AFTER_CHANGE * rows_since_change))
        holdout = max(holdout, total // 2)
        return self._position_at(_whole_second(self.times[holdout]))

    def _trial_losses_by_start(self) -> dict[int, float]:
        """For each position at which training could start, how quick models did with that much history."""
        losses = {}
        for rounds in _TRIED_ROUNDS:
            start = self._start_of_last(rounds)
            if start < self.holdout:
                losses[start] = self._trial_loss(rounds * self._round)
        if 0 < self._change <= self.holdout - MIN_TRAINING_ROWS:
            for start in losses:
                if start < self._change:
                    losses[start] += _PENALTY_BEFORE_CHANGE
            losses[self._change] = self._trial_loss(self.times[self.holdout] - self.times[self._change])
        return losses

    def _trial_loss(self, history: int) -> float:
        """The log of the loss of quick models trained on that length of history; infinite if none could be.

        This is rolling-origin evaluation: each model trains on the rows before an origin and is tested on all that
        follow. The origins are the holdout, and one and two rounds before it if those are well after any change.
        """
        earlier = [self._position_at(self.times[self.holdout] - rounds * self._round) for rounds in (1, 2)]
        origins = [self.holdout, *(origin for origin in earlier if origin > self._change + MIN_TRAINING_ROWS)]
        mean_losses = []
        for origin in origins:
            train = self._rows[self._position_at(self.times[origin] - history) : origin]
            mean_losses.append(nanmean(self._sample.quick_model_losses(train, self._rows[origin:])))
        return float(nanmean(np.log(np.array(mean_losses) + 1e-12), otherwise=math.inf))

    def _input_distances(self, earlier: Ints, later: Ints) -> dict[str, float]:
        """Each distance between two sets of the sample's rows, for the feature where it is largest."""
        schema, table = self._sample.schema, self._sample.chunk.table
        reference = Reference(schema, Profile.of(schema, Chunk(table.take(earlier))))
        values = compare_profiles(reference, Profile.of(schema, Chunk(table.take(later))))
        features = [column.name for column in schema.columns if column.role == "feature"]
        distances = {}
        for metric in _ALIKE:
            by_feature = [values.get(("", feature, metric), 0) for feature in features]
            distances[metric] = float(np.nanmax([0, *by_feature]))
        return distances


def _within(distances: dict[str, float], limits: dict[str, float]) -> bool:
    return all(distances[metric] <= limit for metric, limit in limits.items())


def _whole_second(time: int) -> int:
    """A time in microseconds, rounded down to the second, which is as fine as a plan's times are."""
    return time // _MICROS_A_SECOND * _MICROS_A_SECOND
