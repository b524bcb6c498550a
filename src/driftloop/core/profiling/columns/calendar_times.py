"""Recognises a calendar column, whatever its name, by how its values follow the rows' times."""

from functools import cached_property

import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats, Ints, ratio
from driftloop.core.profiling.columns.base import CalendarPart

_HOUR, _DAY = 3_600_000_000, 86_400_000_000  # in microseconds
_THURSDAY = 3  # the weekday of 1 January 1970
# A column may have been worked out in any time zone. One of these, in hours from the rows' own, is within an hour.
_ZONES = np.arange(-12, 13, 2)
# A part explains a column if it leaves at most this share of the errors of always guessing the commonest value.
_MAX_ERRORS_LEFT = 0.1
_MAX_VARIANCE_LEFT = 0.01  # the same for numbers, such as the minute of the day; weather leaves far more
_MIN_ROWS = 20
_MAX_COMMON_CONSTANT = 12
_MIN_RUN_DAYS = 0.25  # a part of the date keeps each value for a day, less what a sample's gaps hide


class RowTimes:
    """The times of some rows on their local clock, in ascending order, and their parts in each time zone."""

    def __init__(self, times: Ints) -> None:
        self.times = times

    @cached_property
    def days(self) -> Ints:
        """Since 1970, by zone and row."""
        return (self.times + _ZONES[:, np.newaxis] * _HOUR) // _DAY

    @cached_property
    def date_parts(self) -> list[tuple[CalendarPart, Ints]]:
        """Each part's usual number, by zone and row."""
        dates = self.days.astype("datetime64[D]")
        years, months = dates.astype("datetime64[Y]"), dates.astype("datetime64[M]")
        thursdays = (self.days - (self.days + _THURSDAY) % 7 + _THURSDAY).astype("datetime64[D]")
        year, month = years.astype(int) + 1970, (months - years).astype(int) + 1
        day = (dates - months).astype(int) + 1
        return [
            ("year", year),
            ("month", month),
            ("quarter", (month + 2) // 3),
            ("week", (thursdays - thursdays.astype("datetime64[Y]")).astype(int) // 7 + 1),
            ("day", day),
            ("day_of_year", (dates - years).astype(int) + 1),
            ("weekday", (self.days + _THURSDAY) % 7 + 1),
            ("date", year * 100 + month),
            ("date", (year * 100 + month) * 100 + day),
        ]

    def part_of(self, values: Floats, is_text: bool) -> CalendarPart:
        """The part that a column follows. `values` are its numbers, or a code for each level, and NaN if missing."""
        present = np.isfinite(values)
        if present.sum() < _MIN_ROWS:
            return ""
        values = values[present]
        changes = np.count_nonzero(values[1:] != values[:-1])
        if not changes:
            return "" if is_text else self._part_of_constant(values[0])
        rows_a_day = len(values) / len(np.unique(self.times[present] // _DAY))
        # The length of its runs rules out most columns, before the slower tests.
        has_long_runs = _errors_of_commonest(values) / changes >= _MIN_RUN_DAYS * rows_a_day
        if has_long_runs and (part := self._part_of_date(values, present, is_text)):
            return part
        return "hour" if _repeats(values, self.times[present] // _HOUR % 24, is_text) else ""

    def _part_of_constant(self, value: float) -> CalendarPart:
        """A column that never changed may equal the month by chance, but hardly a larger part, such as the year."""
        for part, numbers in self.date_parts:
            if value > _MAX_COMMON_CONSTANT and (numbers == value).all(axis=1).any():
                return part
        return ""

    def _part_of_date(self, values: Floats, present: Bools, is_text: bool) -> CalendarPart:
        for part, numbers in self.date_parts:
            if any(_is_part(values, in_zone, part, is_text) for in_zone in numbers[:, present]):
                return part
        days = self.days[:, present]
        if not is_text and any(_counts_on(values, in_zone) for in_zone in days):
            return "date"
        return "weekday" if any(_repeats(values, in_zone % 7, is_text) for in_zone in days) else ""


def _is_part(values: Floats, part_numbers: Ints, part: CalendarPart, is_text: bool) -> bool:
    """Is it the part's number, counted from 1 or from 0, or text that changes just when the part does?"""
    if part_numbers.min() == part_numbers.max():
        return False
    if is_text:
        return _determines(part_numbers, values) and _determines(values, part_numbers)
    if part == "year":
        return _counts_on(values, part_numbers)
    errors = min(np.count_nonzero(values != part_numbers), np.count_nonzero(values != part_numbers - 1))
    return bool(errors <= _MAX_ERRORS_LEFT * min(_errors_of_commonest(part_numbers), _errors_of_commonest(values)))


def _counts_on(values: Floats, part_numbers: Ints) -> bool:
    """Is it the part's number, counted from any start?"""
    errors_of_guess = min(_errors_of_commonest(values), _errors_of_commonest(part_numbers))
    return _errors_of_commonest(values - part_numbers) < _MAX_ERRORS_LEFT * errors_of_guess


def _errors_of_commonest(values: Array) -> int:
    return len(values) - int(np.unique(values, return_counts=True)[1].max())


def _determines(cause: Array, effect: Array) -> bool:
    """Goodman and Kruskal's lambda, for rows in which each value of `cause` guesses its commonest `effect`."""
    causes, effects = np.unique(cause, return_inverse=True)[1], np.unique(effect, return_inverse=True)[1]
    table = np.zeros((causes.max() + 1, effects.max() + 1), np.int64)
    np.add.at(table, (causes, effects), 1)
    return bool(len(cause) - table.max(axis=1).sum() < _MAX_ERRORS_LEFT * _errors_of_commonest(effect))


def _repeats(values: Floats, slots: Ints, is_text: bool) -> bool:
    """Does the later half of the rows have the value that the earlier half had at the same place in the cycle?"""
    half = len(values) // 2
    later, later_slots = values[half:], slots[half:]
    usual = np.full(slots.max() + 1, np.nan)
    if is_text:
        usual[slots[:half]] = values[:half]
        return bool(np.count_nonzero(later != usual[later_slots]) < _MAX_ERRORS_LEFT * _errors_of_commonest(later))
    usual = ratio(np.bincount(slots[:half], values[:half], len(usual)), np.bincount(slots[:half], minlength=len(usual)))
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.ptp(later) and np.mean((later - usual[later_slots]) ** 2) < _MAX_VARIANCE_LEFT * later.var())
