"""Tells logs that have stopped from windows that are empty by habit."""

import math
from datetime import timedelta

import msgspec
import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.arrays import Bools
from driftloop.core.data.series import VOLUME
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.faults.state import Fault, GapState

_MISSED_ROWS = 12  # Poisson traffic misses this many once in 160,000 times
_WINDOWS_IF_UNKNOWN = 3  # with no expected volume yet, this many empty windows are a fault
_IDLE_ROWS = 0.5  # a window that expects fewer rows than this is normally empty
# Gaps that keep to no time of the week are a habit of the reference, and not an outage, if they come this often.
_HABIT_RUNS = 3
_HABIT_SHARE = 0.1


class Gaps:
    """Counts the rows that were due in a run of empty windows. None are due in an idle slot of the week.

    A slot is idle if it was mostly empty in the reference, or a gap in it was called normal, until it has rows again.
    """

    def __init__(self, baseline: Baseline, calendar: Calendar) -> None:
        self._calendar = calendar
        volume = next(position for position, series in enumerate(baseline.series) if series.key == VOLUME)
        is_empty = baseline.history.values[:, volume] == 0
        slots = np.array([self._slot(window) for window in baseline.history.windows], int)
        is_idle = 2 * np.bincount(slots, is_empty) > np.bincount(slots)
        self._normal_gap = _longest_habitual_run(is_empty[~is_idle[slots]])
        self.state = GapState(idle_slots=np.flatnonzero(is_idle).tolist())

    def end(self, window: Window) -> None:
        """Note that a window has rows."""
        self.state = GapState(idle_slots=[slot for slot in self.state.idle_slots if slot != self._slot(window)])

    def extend(self, window: Window, expected_rows: float) -> Fault | None:
        """Count an empty window. Returns a fault if rows were due in it, and enough are missing by now."""
        state, slot = self.state, self._slot(window)
        if expected_rows < _IDLE_ROWS or slot in state.idle_slots or state.is_accepted:
            return None
        missed_rows = _MISSED_ROWS / _WINDOWS_IF_UNKNOWN if math.isnan(expected_rows) else expected_rows
        self.state = state = msgspec.structs.replace(
            state,
            start=state.start if state.due_windows else window.start,
            due_windows=state.due_windows + 1,
            missed_rows=state.missed_rows + missed_rows,
        )
        if state.missed_rows < _MISSED_ROWS or state.due_windows <= self._normal_gap:
            return None
        span = Window(state.start, window.end)
        sentence = f"No rows were logged {self._calendar.period(span)}."
        return Fault("volume", "", size=state.due_windows, rows=span, sentence=sentence)

    def accept(self, span: Window) -> None:
        """Take a gap as normal: the rest of it, and the same times in later weeks."""
        slots = {self._slot(window) for window in self._calendar.cover(*span)}
        idle_slots = sorted(slots.union(self.state.idle_slots))
        self.state = GapState(idle_slots=idle_slots, is_accepted=self.state.due_windows > 0)

    def _slot(self, window: Window) -> int:
        """The minute of the week at which a window starts."""
        local = window.start.astimezone(self._calendar.zone)
        return timedelta(days=local.weekday(), hours=local.hour, minutes=local.minute) // timedelta(minutes=1)


def _longest_habitual_run(is_empty: Bools) -> int:
    edges = np.flatnonzero(np.diff(np.r_[False, is_empty, False]))
    lengths = edges[1::2] - edges[::2]
    is_habit = len(lengths) >= _HABIT_RUNS and is_empty.mean() > _HABIT_SHARE
    return int(lengths.max()) if is_habit else 0
