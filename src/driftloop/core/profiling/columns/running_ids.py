"""Recognises row numbers, running ids and times stored as numbers. Each later row has new ones, which is not drift.

A real feature can have distinct whole values, or a trend, or be what its table is sorted by. So each rule asks for
more than one sign.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftloop.core.data.arrays import Array, Floats, Ints
from driftloop.core.data.names import words_of
from driftloop.core.data.values import EPOCH_SECONDS, is_epoch
from driftloop.core.profiling.columns.base import InspectedRows

# These match a name's words. Unlike an `id`, a `number` or a `key` may well be a feature.
_PLAIN_ID_NAME = re.compile(r"(.* )?(id|uid|rowid)|id .*|(row )?(index|idx|num|number)|row|rownum")
_POSSIBLE_ID_NAME = re.compile(r".* (key|no|nr|num|number)|(.* )?(seq|sequence|serial)")
_SAVED_INDEX = re.compile(r"|_0|column0|Unnamed: \d+|__index_level_\d+__")  # as pandas and DuckDB call it
_MIN_EPOCH_SPAN = 600  # seconds
_MICROS_PER_DAY = 86_400e6

_PEEKED_ROWS = 64  # enough to rule out most columns of measurements at no cost
_MAX_ID = 2.0**64
_MIN_DISTINCT = 20
_MIN_DISTINCT_UNNAMED = 200  # fewer consecutive whole numbers may be a real feature, such as an age
_MAX_ROWS_PER_ID = 50  # on average, as the lines of one order
_ALL = 0.99  # of the rows; the rest may be retries or late arrivals
_NEARLY_ALL = 0.95
_MIN_DENSITY = 0.5  # this many draws from a range of whole numbers would surely repeat one
_MAX_UNEVENNESS = 0.1  # the Kolmogorov-Smirnov distance from uniform; a bell curve's is about 0.2
_MAX_GAP = 0.05  # between two tables' ids, as a share of the first's range
_MAX_SPACING_RATIO = 3
# Of the ranks of the values and the times. Noise of a hundredth of a trend's range already gives less.
_CLOCKLIKE_CORRELATION = 0.9995
_NAMED_CORRELATION = 0.9  # ids that are shuffled within each of four days still reach this
_MIN_DAYS = 3  # over fewer, a real feature may jump each day
_MIN_IDS_PER_DAY = 2  # a column with one value a day is the date, and belongs to the calendar
_MAX_ROWS_PER_SHUFFLED_ID = 10  # with more, it may be a store's id, and every store renamed


@dataclass(frozen=True)
class _Numbers:
    """A column's finite values."""

    name: str
    ordered: Floats
    other_table: Floats | None  # in ascending order too
    of_all_rows: Floats  # in the rows' order, and not only the finite ones
    times: Ints | None  # of all the rows

    @cached_property
    def in_row_order(self) -> Floats:
        return self.of_all_rows[np.isfinite(self.of_all_rows)]

    @cached_property
    def distinct_count(self) -> int:
        return 1 + int(np.count_nonzero(self.ordered[1:] > self.ordered[:-1]))

    @cached_property
    def row_times(self) -> Ints | None:
        """Those of `in_row_order`, or None if they cannot tell an id from the date."""
        if self.times is None:
            return None
        times = self.times[np.isfinite(self.of_all_rows)]
        return times if np.ptp(times) and _changes_within_days(self.distinct_count, times) else None

    @property
    def span(self) -> float:
        return float(self.ordered[-1] - self.ordered[0])

    @property
    def never_repeats(self) -> bool:
        return self.distinct_count == len(self.ordered)

    @property
    def is_epoch(self) -> bool:
        return is_epoch(self.ordered, _MIN_EPOCH_SPAN)

    @property
    def is_named(self) -> bool:
        return _has_id_name(self.name)

    @property
    def is_evenly_spread(self) -> bool:
        positions = (np.unique(self.ordered) - self.ordered[0]) / self.span
        return bool(np.abs(positions - np.linspace(0, 1, len(positions))).max() < _MAX_UNEVENNESS)

    @property
    def rises_with_rows(self) -> bool:
        return bool(np.mean(np.diff(self.in_row_order) >= 0) >= _ALL)


def is_running_number(name: str, inspected: InspectedRows) -> bool:
    """Are they whole numbers or times, of which a few rows at most share each, and does one of `_RULES` hold?"""
    rows, times, other_table = inspected
    values = rows.numbers(name)[0]
    peeked = values[:_PEEKED_ROWS]
    if _has_fractions(peeked[peeked < EPOCH_SECONDS[0]]):  # only a time may have them
        return False
    ordered = rows.sorted(name).finite
    if len(ordered) < _MIN_DISTINCT or max(-ordered[0], ordered[-1]) > _MAX_ID:
        return False
    other_values = None if other_table is None else other_table.sorted(name).finite
    numbers = _Numbers(name, ordered, other_values, values, times)
    if numbers.distinct_count < max(_MIN_DISTINCT, len(numbers.ordered) / _MAX_ROWS_PER_ID):
        return False
    return any(rule(numbers) for rule in _RULES) and (numbers.is_epoch or not _has_fractions(ordered))


def _has_fractions(values: Floats) -> bool:
    return bool((values != np.floor(values)).any())


def _has_plain_id_name(name: str) -> bool:
    return bool(_SAVED_INDEX.fullmatch(name) or _PLAIN_ID_NAME.fullmatch(" ".join(words_of(name))))


def _has_id_name(name: str) -> bool:
    return _has_plain_id_name(name) or bool(_POSSIBLE_ID_NAME.fullmatch(" ".join(words_of(name))))


def _counts_rows(numbers: _Numbers) -> bool:
    """Most of the whole numbers in a range, each once, in any order."""
    is_dense = numbers.distinct_count > _MIN_DENSITY * numbers.span
    return numbers.never_repeats and is_dense and numbers.distinct_count >= _MIN_DISTINCT_UNNAMED


def _named_and_distinct(numbers: _Numbers) -> bool:
    """A `store_id` repeats, and is a feature. A `request_id` does not."""
    is_distinct = numbers.distinct_count > _NEARLY_ALL * len(numbers.ordered)
    return is_distinct and (_has_plain_id_name(numbers.name) or (numbers.is_named and numbers.is_evenly_spread))


def _follows_time(numbers: _Numbers) -> bool:
    """It rises with the rows' times. So does the time of day, unless they span more than a day."""
    times = numbers.row_times
    if times is None:
        return False
    correlation = np.corrcoef(_ranks(numbers.in_row_order), _ranks(times))[0, 1]
    if numbers.is_named or numbers.is_epoch:
        return bool(correlation > _NAMED_CORRELATION)
    return bool(correlation > _CLOCKLIKE_CORRELATION and np.ptp(times) > _MICROS_PER_DAY)


def _follows_days(numbers: _Numbers) -> bool:
    """Each day has a range of its own, above the day before's, in whatever order its rows came."""
    if numbers.row_times is None:
        return False
    days_by_value = (numbers.row_times // _MICROS_PER_DAY)[np.argsort(numbers.in_row_order)]
    steps = np.diff(days_by_value)
    return bool(days_by_value[-1] - days_by_value[0] >= _MIN_DAYS and np.mean(steps >= 0) >= _ALL)


def _ranks(values: Array) -> Ints:
    """Equal values have equal ranks."""
    return np.searchsorted(np.sort(values), values)


def _rises_with_rows(numbers: _Numbers) -> bool:
    """It counts up as the rows go. A table sorted by a feature does too, but the other table has the same values."""
    is_sorted_feature = numbers.other_table is not None and not _lie_apart(numbers)
    if numbers.times is not None or is_sorted_feature or not numbers.rises_with_rows:
        return False
    is_many = numbers.distinct_count >= _MIN_DISTINCT_UNNAMED or numbers.other_table is not None
    return numbers.is_named or numbers.is_epoch or (is_many and numbers.is_evenly_spread)


def _runs_on(numbers: _Numbers) -> bool:
    """In any order, the other table's values carry on where these end, or lead up to them, at the same pace."""
    other = numbers.other_table
    if other is None or not _lie_apart(numbers):
        return False
    if numbers.is_named:
        return True
    is_adjacent = max(other[0] - numbers.ordered[-1], numbers.ordered[0] - other[-1]) < _MAX_GAP * numbers.span
    if numbers.is_epoch:
        return bool(is_adjacent or numbers.is_evenly_spread)
    spacing_ratio = (other[-1] - other[0]) / len(other) / (numbers.span / len(numbers.ordered))
    is_same_pace = 1 / _MAX_SPACING_RATIO < spacing_ratio < _MAX_SPACING_RATIO
    return bool(numbers.is_evenly_spread and is_same_pace and is_adjacent)


def _lie_apart(numbers: _Numbers) -> bool:
    other = numbers.other_table
    if other is None or not len(other):
        return False
    above = len(other) - other.searchsorted(numbers.ordered[-1], "left")
    below = other.searchsorted(numbers.ordered[0], "right")
    return bool(max(above, below) >= _ALL * len(other))


_RULES = (_counts_rows, _named_and_distinct, _follows_time, _follows_days, _rises_with_rows, _runs_on)


def is_running_text(name: str, inspected: InspectedRows) -> bool:
    """Is it an id that a few rows share and that never comes back, such as an order's on each of its lines?"""
    rows, times, other_table = inspected
    codes, levels = rows.levels(name)
    missing_code = len(levels) - 1
    used_codes = np.flatnonzero(np.bincount(codes))
    distinct = len(used_codes)
    if distinct < max(_MIN_DISTINCT, len(rows) / _MAX_ROWS_PER_ID):
        return False
    if times is not None:
        return _changes_within_days(distinct, times) and _never_comes_back(codes[np.argsort(times)], missing_code)
    if other_table is None:  # only its name tells it from a feature by which the table is sorted
        return _has_id_name(name) and _never_comes_back(codes, missing_code)
    is_plainly_id = _has_id_name(name) and distinct > len(rows) / _MAX_ROWS_PER_SHUFFLED_ID
    if not (is_plainly_id or _never_comes_back(codes, missing_code)):
        return False
    return _are_all_new(*other_table.levels(name), [levels[code] for code in used_codes])


def _changes_within_days(distinct: int, times: Ints) -> bool:
    return distinct >= _MIN_IDS_PER_DAY * len(np.unique(times // _MICROS_PER_DAY))


def _never_comes_back(codes: Ints, missing_code: int) -> bool:
    """The later half of the rows has hardly a value of the earlier half."""
    earlier, later = np.array_split(codes[codes != missing_code], 2)
    return bool(len(later) and np.isin(later, earlier).mean() < 1 - _NEARLY_ALL)


def _are_all_new(codes: Ints, levels: list[str | None], known_levels: list[str | None]) -> bool:
    known = set(known_levels) - {None}
    is_new = np.array([level not in known for level in levels])
    return bool(is_new[codes].mean() >= _ALL)
