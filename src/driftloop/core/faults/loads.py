"""Faults in how rows are loaded: none came, the load stopped part-way, or it ran twice.

A mere dip or rise in traffic is not one. These faults have no column.
"""

import math
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.formatting import format_share
from driftloop.core.data.series import VOLUME
from driftloop.core.data.windows import DAY, Calendar, Window
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.faults.state import Fault, Gap
from driftloop.core.profiling.form import WindowForm

_MISSED_ROWS = 12  # Poisson traffic misses this many once in 160,000 times
_WINDOWS_IF_UNKNOWN = 3  # with no expected volume yet, this many empty windows are a fault
_IDLE_ROWS = 0.5  # a window that expects fewer rows than this is normally empty
# Gaps that keep to no day of the week are a habit of the reference, and not an outage, if they come this often.
_HABIT_RUNS = 3
_HABIT_SHARE = 0.1

_MIN_LOST_ROWS = 15
_NEARLY_NONE = 0.1  # of the expected rows
_FEWER_THAN_EVER = 0.5  # of the fewest that are usual
_PART_LOST = 0.7  # of the expected rows, at most, where the load stopped or started part-way
_EXTRA_SILENCE = 0.3  # as a share of the window, beyond the longest that is usual

_MIN_COPIED_ROWS = 5
_EXTRA_COPIES = 0.15  # over the highest usual share; a double load takes the rest half-way to all rows
_COPIES_HEADROOM = 0.3
_MAX_USUAL_COPIES = 0.8  # in a log of few values and coarse times, nearly all rows are copies anyway


def slot_in_week(window: Window, calendar: Calendar) -> int:
    """The minute of the week at which a window starts."""
    local = window.start.astimezone(calendar.zone)
    return timedelta(days=local.weekday(), hours=local.hour, minutes=local.minute) // timedelta(minutes=1)


def reference_gaps(baseline: Baseline, calendar: Calendar) -> tuple[set[int], int]:
    """The slots of the week that are mostly empty, and the longest run of other empty windows if those are a habit."""
    position = next(position for position, series in enumerate(baseline.series) if series.key == VOLUME)
    is_empty = baseline.history.values[:, position] == 0
    slots = np.array([slot_in_week(window, calendar) for window in baseline.history.windows], int)
    is_idle = 2 * np.bincount(slots, is_empty) > np.bincount(slots)
    is_empty = is_empty[~is_idle[slots]]
    edges = np.flatnonzero(np.diff(np.r_[False, is_empty, False]))
    lengths = edges[1::2] - edges[::2]
    is_habit = len(lengths) >= _HABIT_RUNS and is_empty.mean() > _HABIT_SHARE
    return set(np.flatnonzero(is_idle).tolist()), int(lengths.max()) if is_habit else 0


def extend_gap(gap: Gap, window: Window, expected_rows: float) -> Gap:
    """The gap after one more empty window. `expected_rows` is NaN while it is unknown."""
    if expected_rows < _IDLE_ROWS:
        return gap
    missed_rows = _MISSED_ROWS / _WINDOWS_IF_UNKNOWN if math.isnan(expected_rows) else expected_rows
    return Gap(gap.start if gap.due_windows else window.start, gap.due_windows + 1, gap.missed_rows + missed_rows)


def logs_have_stopped(gap: Gap, normal_gap: int, window: Window, calendar: Calendar) -> Fault | None:
    """Enough rows were due in the empty windows up to this one."""
    if gap.missed_rows < _MISSED_ROWS or gap.due_windows <= normal_gap:
        return None
    span = Window(gap.start, window.end)
    return Fault(
        "volume", "", size=gap.due_windows, rows=span, sentence=f"No rows were logged {calendar.period(span)}."
    )


@dataclass(frozen=True)
class Load:
    """A window that has rows, beside the latest windows."""

    form: WindowForm
    earlier: list[WindowForm]
    expected_rows: float
    calendar: Calendar

    def rows_were_lost(self) -> Fault | None:
        """Nearly all the rows are missing, or many are and part of the window is silent."""
        form, expected = self.form, self.expected_rows
        if not (form.rows <= _PART_LOST * expected and expected - form.rows >= _MIN_LOST_ROWS and self.earlier):
            return None
        count = f"Only {form.rows:,} {'row was' if form.rows == 1 else 'rows were'} logged"
        sentence = f"{count} {self.calendar.period(form.window)}, where about {expected:,.0f} were expected."
        fault = Fault("volume", "", size=1 - form.rows / expected, rows=form.window, sentence=sentence)
        fewest = usual_low(np.array([[each.rows for each in self.earlier]], float))[0]
        if form.rows <= min(_NEARLY_NONE * expected, _FEWER_THAN_EVER * fewest):
            return fault
        longest_silence = usual_high(np.array([[each.silent_share for each in self.earlier]]))[0]
        if form.silence and form.silent_share >= longest_silence + _EXTRA_SILENCE:
            start, end = (moment.astimezone(self.calendar.zone) for moment in form.silence)
            style = "%A %H:%M" if self.calendar.size > DAY else "%H:%M"
            until = "on" if form.silence.end == form.window.end else f"to {end:{style}}"
            return replace(fault, sentence=f"{sentence} Next to none came from {start:{style}} {until}.")
        return None

    def rows_were_copied(self, open_fault: Fault | None) -> Fault | None:
        """Many more rows than usual repeat another exactly. An open fault keeps the usual share from before it."""
        form = self.form
        if not form.copies * form.rows >= _MIN_COPIED_ROWS or not self.earlier:
            return None
        usual = open_fault.usual if open_fault else float(usual_high(np.array([[e.copies for e in self.earlier]]))[0])
        if not (
            usual <= _MAX_USUAL_COPIES and form.copies >= usual + min(_EXTRA_COPIES, _COPIES_HEADROOM * (1 - usual))
        ):
            return None
        # Copies add rows. With no more rows than expected, columns have lost their variety instead.
        if form.rows <= self.expected_rows and not open_fault:
            return None
        sentence = (
            f"About {format_share(form.copies)} of the {form.rows:,} rows {self.calendar.period(form.window)} "
            "repeated another row, time included, as if they were loaded twice."
        )
        return Fault("duplicates", "", size=form.copies, usual=usual, rows=form.window, sentence=sentence)
