"""Rules that the reference's rows keep all but exactly: a prediction follows its score, a calendar column the time."""

from collections.abc import Callable, Iterator
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftloop.core.data.arrays import Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.form import level_code

_MIN_ROWS = 20
_MAX_MISMATCH = 0.01  # in the reference, for a rule to count as kept
_MICROS_IN_HOUR = 3_600_000_000
_MIN_SPAN_HOURS = 13 * 24  # within one week, anything that changes daily would look like the weekday
_ROWS_SCREENED = 200  # before a calendar rule is tried on all the rows

TIME_PARTS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "year": pc.year,
    "month": pc.month,
    "day of the month": pc.day,
    "day of the year": pc.day_of_year,
    "week of the year": pc.iso_week,
    "quarter": pc.quarter,
    "weekday": pc.day_of_week,
    "hour": pc.hour,
}
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def coded_values(column: Column, sample: Chunk) -> Floats:
    """Each row's finite number or `level_code`, and otherwise NaN."""
    if isinstance(column, NumericColumn):
        numbers = sample.numbers(column.name)[0]
        return np.where(np.isinf(numbers), np.nan, numbers)
    codes, levels = sample.levels(column.name)
    return sample.cached(("level codes", column.name), lambda: np.array(list(map(level_code, levels)))[codes])


class DecisionRule(msgspec.Struct, frozen=True):
    """The prediction is decided by a threshold on the one score, or by which of several scores is highest."""

    column: str
    scores: list[str]
    predictions: list[float]  # coded: for a low score and a high one, or for each score's being highest
    # The highest low score and the lowest high one in the reference. The threshold lies somewhere between.
    threshold_range: tuple[float, float] = (np.nan, np.nan)

    @classmethod
    def fit(cls, prediction: Column, scores: list[str], sample: Chunk) -> "DecisionRule | None":
        """None unless the reference keeps such a rule."""
        predicted = coded_values(prediction, sample)
        matrix = np.array([sample.numbers(name)[0] for name in scores])
        is_usable = np.isfinite(matrix).all(0) & ~np.isnan(predicted)
        if is_usable.sum() < _MIN_ROWS:
            return None
        predicted, matrix = predicted[is_usable], matrix[:, is_usable]
        if len(scores) > 1:
            winners = matrix.argmax(0)
            rule = cls(prediction.name, scores, [_commonest(predicted[winners == each]) for each in range(len(scores))])
        else:
            order = np.argsort(matrix[0])
            low_class, high_class, last_low = _best_split(predicted[order])
            ordered = np.append(matrix[0, order], np.inf)
            threshold_range = float(ordered[last_low]), float(ordered[last_low + 1])
            rule = cls(prediction.name, scores, [low_class, high_class], threshold_range)
        return rule if rule.mismatch(prediction, sample, np.ones(len(sample), bool)) <= _MAX_MISMATCH else None

    def mismatch(self, prediction: Column, sample: Chunk, rows: Bools) -> float:
        """The share of these rows whose prediction is not the one that their scores call for."""
        predicted = coded_values(prediction, sample)
        matrix = np.array([sample.numbers(name)[0] for name in self.scores])
        if len(self.scores) > 1:
            is_highest = matrix == matrix.max(0)
            is_decided, choice = is_highest.sum(0) == 1, is_highest.argmax(0)
        else:
            highest_low, lowest_high = self.threshold_range
            is_low, is_high = matrix[0] <= highest_low, matrix[0] >= lowest_high
            is_decided, choice = is_low != is_high, is_high.astype(int)
        expected = np.where(is_decided, np.array(self.predictions)[choice], np.nan)
        is_wrong = (predicted != expected) & ~np.isnan(expected)
        return _share(is_wrong, rows & ~np.isnan(predicted))


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]) if len(values) else np.nan


def _best_split(predicted: Floats) -> tuple[float, float, int]:
    """Of predictions in order of score: the class of low scores, that of high ones, and the last low row."""
    low_class = float(predicted[0])
    is_low_class = predicted == low_class
    last_low = int(np.cumsum(np.where(is_low_class, 1, -1)).argmax())
    return low_class, _commonest(predicted[~is_low_class]), last_low


class CalendarRule(msgspec.Struct, frozen=True):
    """A column holds one part of its row's time, such as the weekday."""

    column: str
    part: str  # a key of `TIME_PARTS`
    zone: str
    values: dict[int, float]  # the coded value for each number of the part; empty if the column holds the number

    @classmethod
    def fit(cls, column: Column, sample: Chunk, zone: ZoneInfo) -> "CalendarRule | None":
        """None unless the column is such a part in the reference."""
        values = coded_values(column, sample)
        rows = np.flatnonzero(~np.isnan(values))
        if TIME not in sample.names or len(rows) < _MIN_ROWS or (values[rows[:_ROWS_SCREENED]] % 1).any():
            return None
        if np.ptp(sample.table[TIME].to_numpy()) < _MIN_SPAN_HOURS * _MICROS_IN_HOUR:
            return None
        values = values[rows]
        # Any constant equals some part of a short period. Only that of the year is unlikely to be chance.
        parts = {
            part: _time_part(sample, part, str(zone))[rows] for part in (TIME_PARTS if np.ptp(values) else ["year"])
        }
        kept = [
            rule
            for part, numbers in parts.items()
            for codes in _encodings(part, numbers, values)
            if (rule := cls(column.name, part, str(zone), codes))._is_wrong(values, numbers).mean() <= _MAX_MISMATCH
        ]
        # In January, the day of the month cannot be told from that of the year.
        return kept[0] if len({rule.part for rule in kept}) == 1 else None

    def mismatch(self, column: Column, sample: Chunk) -> float:
        """The share of rows whose value does not fit their time, give or take the hour by which clocks change."""
        if TIME not in sample.names:
            return np.nan
        values = coded_values(column, sample)
        is_wrong = np.ones(len(sample), bool)
        for hours in (0, -1, 1):
            if is_wrong.any():
                is_wrong &= self._is_wrong(values, _time_part(sample, self.part, self.zone, hours))
        return _share(is_wrong, ~np.isnan(values))

    def _is_wrong(self, values: Floats, parts: Ints) -> Bools:
        if not self.values:
            return np.asarray(values != parts)
        expected = np.array([self.values.get(part, np.nan) for part in range(parts.max(initial=0) + 1)])[parts]
        return np.asarray((values != expected) & ~np.isnan(expected))


def _encodings(part: str, numbers: Ints, values: Floats) -> Iterator[dict[int, float]]:
    """The ways in which a column with these values might write a part of the time, as `CalendarRule.values`."""
    yield {}
    if part == "month":  # the reference has only a few of them
        for length in (None, 3):
            yield {number: level_code(name[:length]) for number, name in enumerate(_MONTHS, start=1)}
    present = np.flatnonzero(np.bincount(numbers)).tolist()
    if part in ("weekday", "hour") and len(present) == len(np.unique(values)):
        yield {number: _commonest(values[numbers == number]) for number in present}


def _time_part(sample: Chunk, part: str, zone: str, shift_hours: int = 0) -> Ints:
    def compute() -> Ints:
        times = sample.table[TIME].to_numpy() + shift_hours * _MICROS_IN_HOUR
        return np.asarray(TIME_PARTS[part](pa.array(times, pa.timestamp("us", zone))))

    return sample.cached(("time part", part, zone, shift_hours), compute)


def _share(is_wrong: Bools, rows: Bools) -> float:
    return float(is_wrong[rows].mean()) if rows.any() else np.nan
