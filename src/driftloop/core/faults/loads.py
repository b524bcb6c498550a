"""Faults in how a window's rows were loaded: the load stopped part-way, or it ran twice. They have no column.

A mere dip or rise in traffic is not one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftloop.core.data.formatting import format_share
from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.faults.state import Fault
from driftloop.core.profiling.form import WindowForm

_MIN_LOST_ROWS = 15
_NEARLY_NONE = 0.1  # of the expected rows
_FEWER_THAN_EVER = 0.5  # of the fewest that are usual
_PART_LOST = 0.7  # of the expected rows, at most, where the load stopped or started part-way
_EXTRA_SILENCE = 0.3  # as a share of the window, beyond the longest that is usual

_MIN_REPEATED_ROWS = 10
# Of the rows that are usually unique, this share must have a copy: the first where the log has no natural duplicates,
# rising to the second where a fifth of its rows do, since those come in clumps.
_LOST_UNIQUE_SHARES = (0.2, 0.9)
_CLUMPED_SHARE = 0.2
_MAX_USUAL_REPEATED = 0.9  # in a log of few values and coarse times, nearly every row has a copy anyway


class UsualLoad(NamedTuple):
    """The limits of the latest windows. NaN where there are none."""

    fewest_rows: float
    longest_silence: float  # as a share of the window
    repeated_share: float

    @classmethod
    def of(cls, forms: list[WindowForm]) -> "UsualLoad":
        measures = np.array([[form.rows, form.silent_share, form.repeated_share] for form in forms] or [[np.nan] * 3]).T
        _, longest_silence, repeated_share = usual_high(measures).tolist()
        return cls(float(usual_low(measures)[0]), longest_silence, repeated_share)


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
        if not (form.rows <= _PART_LOST * expected and expected - form.rows >= _MIN_LOST_ROWS):
            return None
        usual = UsualLoad.of(self.earlier)
        count = f"Only {form.rows:,} {'row was' if form.rows == 1 else 'rows were'} logged"
        sentence = f"{count} {self.calendar.period(form.window)}, where about {expected:,.0f} were expected."
        if form.rows > _NEARLY_NONE * expected or form.rows > _FEWER_THAN_EVER * usual.fewest_rows:
            if not (form.silence and form.silent_share >= usual.longest_silence + _EXTRA_SILENCE):
                return None
            start, end = (moment.astimezone(self.calendar.zone) for moment in form.silence)
            style = "%A %H:%M" if self.calendar.size > DAY else "%H:%M"
            until = "on" if form.silence.end == form.window.end else f"to {end:{style}}"
            sentence += f" Next to none came from {start:{style}} {until}."
        return Fault("volume", "", size=1 - form.rows / expected, rows=form.window, sentence=sentence)

    def rows_were_repeated(self, is_open: bool) -> Fault | None:
        """Many more rows than usual have an exact copy."""
        form, share = self.form, self.form.repeated_share
        # Copies add rows. With no more rows than expected, columns have lost their variety instead.
        if not share * form.rows >= _MIN_REPEATED_ROWS or (
            form.rows <= self.expected_rows and not is_open and share < 1
        ):
            return None
        usual = UsualLoad.of(self.earlier).repeated_share
        needed = np.interp(usual, (0, _CLUMPED_SHARE), _LOST_UNIQUE_SHARES)
        if not (usual <= _MAX_USUAL_REPEATED and share >= usual + needed * (1 - usual)):
            return None
        sentence = (
            f"About {format_share(share)} of the {form.rows:,} rows {self.calendar.period(form.window)} "
            "had an exact copy, time included, as if they were loaded twice."
        )
        return Fault("duplicates", "", size=share, rows=form.window, sentence=sentence)
