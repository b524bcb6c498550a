"""What is normal for each series lately: where it stands, and how large its steps usually are."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.data.arrays import Array, Bools, Floats, nanmean
from driftloop.core.data.series import Key

# The centre is an exponentially weighted mean. A steady series moves it little, so that a slow climb is still seen; one
# that keeps moving, as with the seasons, moves it up to ten times as fast.
_DAILY_GAIN = 0.02
_MAX_DAILY_GAIN = 0.2
_MAX_GAIN = 0.3  # of one long window
# A series keeps moving if its EWMA varies this many times as much as in the reference, or as for independent errors.
_MOVING_VARIANCE = 2
_MOVING_WANDER = 4
_DRIFTING_VARIANCE = 3  # assumed of one that a notice has shown to be drifting

# The variances are running means that start from the reference's, which counts for a fortnight.
_PRIOR_DAYS = 14
_VARIANCE_DAYS = 90
_MAX_ERROR = 4  # in its own sigmas, so that one wild window does not blunt a chart for months

# When a change settles.
_ADOPT_MIN_Z = 2  # a series of its column that moved less than this keeps its centre
_ADOPTED_VARIANCE_MARGIN = 2  # a week's windows can understate a variance by this much
# Far from the reference, a series is often twice as noisy, and its new centre may rest on a single window.
_UNKNOWN_VARIANCE = 8.0

# A variance says little of heavy tails and of rows that come in clumps. So each notice widens the limits of its own
# columns, and those of the others a little, until notices are rare.
_OWN_WIDENING = 1.3
_OTHERS_WIDENING = 1.05
_WIDENING_HALF_LIFE_DAYS = 120
_BLIP_MARGIN = 1.25  # a recurring blip, such as a public holiday's, is not the same size each time


class RecentNormal(msgspec.Struct):
    """It has an entry for each charted series, and is stored with each window."""

    shift: Floats  # of the centre from the reference's; see `Noise.shifted`
    variance: Array  # of a window around that centre, as a multiple of what the reference leads one to expect
    ewma_variance: Array  # the same for the EWMA, which is the larger where the level keeps moving
    log_widening: Array
    largest_blips: Array  # two rows: the largest error of any notice that passed, and the next largest
    age: Array  # how many windows its chart remembers; a restart sets it to 0
    is_reported: Bools  # a notice has already said that it has left the reference
    windows: int = 0  # that have been learnt from

    @classmethod
    def of_reference(cls, series: int) -> Self:
        return cls(
            shift=np.zeros(series),
            variance=np.ones(series, np.float32),
            ewma_variance=np.ones(series, np.float32),
            log_widening=np.zeros(series, np.float32),
            largest_blips=np.zeros((2, series), np.float32),
            age=np.full(series, MEMORY_WINDOWS, np.int8),
            is_reported=np.zeros(series, bool),
        )

    def for_series(self, old_keys: Sequence[Key], new_keys: Sequence[Key]) -> Self:
        """The same, for other series. A new segment starts as all rows stand, and any other from the reference."""
        old_index = {key: position for position, key in enumerate(old_keys)}
        found = [old_index.get(key, old_index.get(("", *key[1:]))) for key in new_keys]
        kept = [position for position, source in enumerate(found) if source is not None]
        sources = [found[position] for position in kept]
        relaid = self.of_reference(len(new_keys))
        for name in ("shift", "variance", "ewma_variance", "log_widening", "largest_blips", "is_reported"):
            getattr(relaid, name)[..., kept] = getattr(self, name)[..., sources]
        relaid.windows = self.windows
        return relaid

    @property
    def scale(self) -> Floats:
        """How many times the reference's sigma a step usually is. A calm spell never narrows the limits."""
        return np.sqrt(np.maximum(self.variance, 1), dtype=float)

    @property
    def width(self) -> Floats:
        """How many times wider than the reference's the limits are."""
        return self.scale * np.exp(self.log_widening, dtype=float)

    @property
    def memory_width(self) -> Floats:
        """How many times wider again they are on the charts with memory, which a moving level would otherwise trip."""
        return np.sqrt(np.maximum(self.ewma_variance / np.maximum(self.variance, 1), 1), dtype=float)

    @property
    def usual_blip(self) -> Floats:
        """The error up to which one window alone is no news, since such a blip has passed twice before."""
        return _BLIP_MARGIN * self.largest_blips[1].astype(float)

    def remember_blip(self, errors: Floats) -> None:
        """Take in the largest errors of a notice that has passed. They are 0 for the series that had no part in it."""
        largest_first = -np.sort(-np.vstack([self.largest_blips, errors]), axis=0)
        self.largest_blips = largest_first[:2].astype(np.float32)

    def advance(self, days: float) -> None:
        """Move on by a window of that many days."""
        self.age = np.minimum(self.age + 1, MEMORY_WINDOWS).astype(np.int8)
        self.log_widening = (self.log_widening * 0.5 ** (days / _WIDENING_HALF_LIFE_DAYS)).astype(np.float32)

    def bounded(self, errors: Floats) -> Floats:
        """Errors, in the reference's sigmas, as far as they are learnt from."""
        limit = _MAX_ERROR * self.scale
        return np.clip(errors, -limit, limit)

    def learn(self, error: Floats, ewma_error: Floats, step: Floats, correlation: Floats, days: float) -> None:
        """Learn from one window. Its `error` is NaN for a series that should not be learnt from.

        `error` and `ewma_error` have a variance of 1 in the reference. `step` is the shift that would cancel the
        error, and `correlation` is how many times more the EWMA varied in the reference than for independent windows.
        """
        usable = np.isfinite(error) & np.isfinite(step)
        self.windows += 1
        days_counted = min(days, 1)  # a long window is still only one observation
        weight = max(1 / (self.windows + _PRIOR_DAYS / days_counted), days_counted / _VARIANCE_DAYS)
        self.variance = _running_mean(self.variance, error**2, weight, usable)
        self.ewma_variance = _running_mean(self.ewma_variance, ewma_error**2, weight, usable)

        daily_gain = np.minimum(_DAILY_GAIN * self._wander(correlation) ** 2, _MAX_DAILY_GAIN)
        gain = np.minimum(1 - (1 - daily_gain) ** days, _MAX_GAIN)
        self.shift = np.where(usable, self.shift + gain * step, self.shift)

    def keeps_moving(self, correlation: Floats) -> Bools:
        """The series whose level has moved more than the reference showed, or much even there."""
        return (self.ewma_variance > _MOVING_VARIANCE) | (self._wander(correlation) > _MOVING_WANDER)

    def _wander(self, correlation: Floats) -> Floats:
        """How many times more the EWMA varies than it would if the errors were independent."""
        return np.maximum(correlation * self.ewma_variance / np.maximum(self.variance, 1), 1)

    def adopt(self, chosen: Bools, errors: Floats, step: Floats, errors_left: Floats) -> None:
        """Take a change for normal, given the chosen series' errors in each window since it came.

        `step` is the shift that cancels their mean, and `errors_left` what it leaves. A series that has moved far may
        have another noise and another weekly cycle, so its variance is raised to cover those.
        """
        z_of_mean = nanmean(errors, otherwise=0) * np.sqrt(np.isfinite(errors).sum(0)) / self.scale
        has_moved = chosen & (np.abs(z_of_mean) > _ADOPT_MIN_Z) & np.isfinite(step)
        self.shift = np.where(has_moved, self.shift + step, self.shift)
        variance = _ADOPTED_VARIANCE_MARGIN * nanmean(errors_left**2, otherwise=0)
        self.variance = np.where(chosen, np.maximum(self.variance, variance), self.variance).astype(np.float32)

    def expect_movement(self, chosen: Bools) -> None:
        """Treat these series as ones that keep moving, until they have been steady for some weeks."""
        raised = np.maximum(self.ewma_variance, _DRIFTING_VARIANCE)
        self.ewma_variance = np.where(chosen, raised, self.ewma_variance).astype(np.float32)

    def expect_new_noise(self, chosen: Bools) -> None:
        """Widen these series' limits until their noise is learnt again, as after a change of unit."""
        self.variance = np.where(chosen, np.maximum(self.variance, _UNKNOWN_VARIANCE), self.variance).astype(np.float32)

    def widen(self, own: Bools, strength: float) -> None:
        """Widen the limits after a notice on the marked series."""
        factor = np.where(own, _OWN_WIDENING, _OTHERS_WIDENING)
        self.log_widening = (self.log_widening + strength * np.log(factor)).astype(np.float32)


def _running_mean(mean: Array, newest: Floats, weight: float, usable: Bools) -> Array:
    return np.where(usable, mean + weight * (newest - mean), mean).astype(np.float32)
