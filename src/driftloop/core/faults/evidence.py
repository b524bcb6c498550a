"""All that a feed check may look at in one window."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from driftloop.core.data.arrays import Bools, Floats, nanmedian
from driftloop.core.data.windows import Calendar
from driftloop.core.faults.history import History, usual_high, usual_low
from driftloop.core.faults.state import POOLED
from driftloop.core.faults.watched import WatchedColumns
from driftloop.core.profiling.form import MEDIAN, ColumnForms, WindowForm
from driftloop.core.profiling.profile import Profile

MIN_WINDOWS = 4  # from fewer, nothing is known of how a column differs between windows
LATEST_WINDOWS = 7  # a week of days
SIGMAS_BETWEEN_DECILES = 2.56  # from the first to the last, in a normal distribution

# When many features move at once, the world has more likely changed than a feed has broken.
_BROAD_MOVE = 0.3  # standard deviations
_BROAD_SHARE = 0.4
_BROAD_MIN_FEATURES = 3


@dataclass(frozen=True)
class Evidence:
    """A window that has rows, beside the history of each of its columns."""

    form: WindowForm
    history: History
    watched: WatchedColumns
    calendar: Calendar
    load_profile: Callable[[], Profile]

    @property
    def now(self) -> ColumnForms:
        return self.form.columns

    @property
    def past(self) -> ColumnForms:
        return self.history.forms

    def position(self, column: str) -> int:
        return self.watched.schema.index[column]

    @cached_property
    def profile(self) -> Profile:
        """Exact figures for a sentence. It is loaded only once there is a fault."""
        return self.load_profile()

    @property
    def period(self) -> str:
        return self.calendar.period(self.form.window)

    def period_of(self, earlier: WindowForm) -> str:
        return "in the reference" if earlier.window.start == POOLED else self.calendar.period(earlier.window)

    @cached_property
    def is_comparable(self) -> Bools:
        """Which columns' values should look like their history: not a calendar's, nor a new model version's."""
        is_new_version = self.watched.is_output & (self.form.version != self.history.version)
        return (self.history.window_counts > 0) & ~is_new_version & ~self.watched.is_calendar

    @cached_property
    def has_habits(self) -> Bools:
        """Which of those have enough history to show how they differ from window to window."""
        return self.is_comparable & (np.count_nonzero(self.past.sampled > 0, axis=1) >= MIN_WINDOWS)

    @cached_property
    def latest_quantiles(self) -> Floats:
        """By column and quantile, the median of the latest windows."""
        latest = self.history.latest(self.past.quantiles, LATEST_WINDOWS)
        by_window = latest.transpose(1, 0, 2).reshape(LATEST_WINDOWS, -1)
        return nanmedian(by_window).reshape(self.now.quantiles.shape)

    @cached_property
    def usual_medians(self) -> tuple[Floats, Floats]:
        """The lowest and the highest median that is usual for each column."""
        medians = self.past.quantiles[:, :, MEDIAN]
        return usual_low(medians), usual_high(medians)

    @cached_property
    def is_broad_change(self) -> bool:
        before = self.latest_quantiles
        moves = np.abs(self.now.quantiles[:, MEDIAN] - before[:, MEDIAN])
        is_counted = self.watched.is_feature & self.watched.is_numeric & self.is_comparable
        moved = np.count_nonzero(is_counted & (moves > _BROAD_MOVE * spread(before)))
        return bool(moved >= max(_BROAD_MIN_FEATURES, _BROAD_SHARE * is_counted.sum()))

    def share_of(self, position: int, values: ArrayLike) -> float:
        """The share of the window's sample that has one of these values, as far as they are among its commonest."""
        return float(self.now.common_shares[position][np.isin(self.now.common_values[position], values)].sum())

    def usual_share_of(self, position: int, value: float) -> float:
        """The highest share of a window that is usual for one value."""
        return float(usual_high(self.past_shares_of(position, value)[None])[0])

    def past_shares_of(self, position: int, value: float) -> Floats:
        """One value's share of each remembered window; 0 where it was not among the commonest."""
        shares = np.where(self.past.common_values[position] == value, self.past.common_shares[position], 0).sum(1)
        return np.where(self.past.sampled[position] > 0, shares, np.nan)

    def is_known(self, position: int, values: Floats) -> Bools:
        """Which of these values the column had in the reference, or often in a remembered window."""
        in_history = (values[:, None] == self.past.common_values[position].ravel()).any(1)
        return np.asarray(in_history | np.isin(values, self.watched.known_values(position)))


def spread(quantiles: Floats) -> Floats:
    """The standard deviation that quantiles imply, along the last axis."""
    return np.asarray((quantiles[..., -1] - quantiles[..., 0]) / SIGMAS_BETWEEN_DECILES)


def surprise(share: ArrayLike, usual: ArrayLike, rows: ArrayLike) -> Floats:
    """The log likelihood ratio of a share of so many rows against the usual share; 0 unless it is higher."""
    share, usual = np.asarray(share, float), np.asarray(usual, float)
    divergence = rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)
    return np.where(share > usual, divergence, 0) * np.asarray(rows)
