"""What the volume chart cannot see alone: traffic that has slowly grown, and logs that have stopped."""

import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.windows import DAY

_STALE_MISSED_ROWS = 12  # Poisson traffic misses this many once in 160,000 times
_STALE_WINDOWS_IF_UNKNOWN = 3  # with no expected volume yet, this many empty windows are stale
_IDLE_ROWS = 0.5  # a window that expects fewer rows than this is normally empty

# The level is an exponentially weighted mean. A faster one would follow growth better, and hide more of a fault.
_DAILY_RETENTION = 0.9
_MAX_WEIGHT = 0.3  # of one long window
_MAX_GROWTH = 2  # a window counts for no more than this many times its expected rows
_MIN_LEVEL = 0.5  # a slow decline is no fault until under half of the traffic is left

# Empty windows are a habit of the reference, and not an outage, if they come this often.
_HABIT_RUNS = 3
_HABIT_SHARE = 0.1


@dataclass
class Traffic:
    """A monitor's recent row counts. Stored with each window, so that a run can resume."""

    level: float = 1.0  # as a multiple of the reference's
    empty_windows: int = 0  # in a row
    missed_rows: float = 0.0  # how many those windows were expected to have

    def update_level(self, rows: int, expected_rows: float, window_size: timedelta) -> None:
        """Move the level a little towards this window's, unless the window is an outage."""
        is_outage = rows == 0 and expected_rows >= _STALE_MISSED_ROWS
        if expected_rows >= 1 and not is_outage:
            weight = min(1 - _DAILY_RETENTION ** (window_size / DAY), _MAX_WEIGHT)
            growth = min(rows / expected_rows, _MAX_GROWTH)
            self.level = max(self.level * (1 + weight * (growth - 1)), _MIN_LEVEL)

    def count_window(self, rows: int, expected_rows: float) -> None:
        """Extend or end the run of empty windows. `expected_rows` is NaN while it is unknown."""
        if rows:
            self.empty_windows, self.missed_rows = 0, 0.0
            return
        self.empty_windows += 1
        if math.isnan(expected_rows):
            self.missed_rows += _STALE_MISSED_ROWS / _STALE_WINDOWS_IF_UNKNOWN
        else:
            self.missed_rows += expected_rows

    def is_stale(self, expected_rows: float, normal_gap: int) -> bool:
        """Have the logs stopped, as of the window last counted?"""
        if expected_rows < _IDLE_ROWS:
            return False
        return self.missed_rows >= _STALE_MISSED_ROWS and self.empty_windows > normal_gap


def longest_normal_gap(row_counts: Floats) -> int:
    """The longest run of empty windows in the reference if they are a habit there, or else 0."""
    empty = row_counts == 0
    edges = np.flatnonzero(np.diff(np.r_[False, empty, False]))
    starts, ends = edges[::2], edges[1::2]
    is_habit = len(starts) >= _HABIT_RUNS and empty.mean() > _HABIT_SHARE
    return int((ends - starts).max()) if is_habit else 0
