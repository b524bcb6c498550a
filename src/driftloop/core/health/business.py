"""Harm to the business: a lasting fall in the business metric or, where there is a control group, in its lift."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Self

import msgspec
import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.conditions import Condition
from driftloop.core.data.formatting import capitalised, format_pair
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.data.windows import EPOCH, Calendar, Window
from driftloop.core.health import persistence
from driftloop.core.health.harm import QUOTED_DAYS
from driftloop.core.health.measures import Shortfall
from driftloop.core.health.memory import day_length, day_of, overlaps, windows_remembered
from driftloop.core.health.standard import LEARNING_DAYS
from driftloop.core.performance.label_totals import span_of

BUSINESS = "business"
_HARMFUL_EFFECT = 0.15  # in the series' unit, which makes it a fall of 7.5% for a metric as skewed as revenue
_MIN_Z = 4.0
_MAX_INDEPENDENT_DAYS = 7  # trade has slow swings, so a longer run is no surer than this many days
_TOTAL, _ROWS, _DAYS = range(3)  # the columns of a day's sums


class Reading(NamedTuple):
    """The metric's mean over one window or day."""

    period: Window
    mean: float
    rows: float


class BusinessStandard(msgspec.Struct, frozen=True):
    """The metric's level in one period."""

    key: tuple[str, str, str]  # of its series
    period: Window
    mean: float
    daily_sd: float
    daily_rows: float
    harmful_fall: float

    @classmethod
    def of(cls, series: Series, days: Sequence[Reading]) -> Self:
        whole = _pooled(days)
        daily_rows = whole.rows / len(days)
        variance = np.average([(day.mean - whole.mean) ** 2 for day in days], weights=[day.rows for day in days])
        # A few days can agree by luck, but they cannot vary less than their rows make them.
        daily_sd = np.fmax(np.sqrt(variance), series.sd / np.sqrt(daily_rows))
        return cls(series.key, whole.period, whole.mean, float(daily_sd), daily_rows, _HARMFUL_EFFECT * series.unit)

    def shortfall(self, sums: Floats) -> Shortfall:
        days = np.minimum(np.minimum(sums[..., _DAYS], sums[..., _ROWS] / self.daily_rows), _MAX_INDEPENDENT_DAYS)
        fall = self.mean - ratio(sums[..., _TOTAL], sums[..., _ROWS])
        return Shortfall(fall / self.harmful_fall, ratio(self.daily_sd, np.sqrt(days)) / self.harmful_fall)


class BusinessState(msgspec.Struct):
    """What `BusinessCheck` hands from one window to the next."""

    standard: BusinessStandard | None = None
    harm: Condition | None = None
    judged_from: datetime = EPOCH  # earlier rows belong to harm that has ended


class BusinessCheck:
    """Follows a baseline's business series. It needs no labels."""

    def __init__(self, baseline: Baseline, position: int, calendar: Calendar) -> None:
        self._series, self._position, self._calendar = baseline.series[position], position, calendar
        self._readings: deque[Reading] = deque(maxlen=windows_remembered(calendar))
        self._unfit: Sequence[Window] = ()
        history = baseline.history
        means, rows = history.values[:, position].tolist(), history.sizes[:, position].tolist()
        reference = [] if baseline.live else self._by_day(map(Reading, history.windows, means, rows))
        self._fitted = BusinessStandard.of(self._series, reference) if reference else None

    @classmethod
    def of(cls, baseline: Baseline, calendar: Calendar) -> Self | None:
        """None if the monitor has no business metric."""
        positions = [position for position, series in enumerate(baseline.series) if series.about == "business"]
        return cls(baseline, positions[0], calendar) if positions else None

    def remember(self, window: Window, values: MetricValues) -> None:
        self._readings.append(
            Reading(window, float(values.values[self._position]), float(values.sizes[self._position]))
        )

    def update(self, state: BusinessState, unfit: Sequence[Window]) -> None:
        """Move the state on to the window that was remembered last."""
        self._unfit = unfit
        self._choose_standard(state)
        days = self._days_since(state.harm.rows.start if state.harm else state.judged_from)
        if state.standard is None or not days:
            return
        daily, shortfall = _sums(days), state.standard.shortfall
        if state.harm is None:
            if run := int(persistence.lasting_days(daily, shortfall, _MIN_Z)):
                state.harm = self._describe(state.standard, days[-run:], days[-run].period.start)
            return
        rows = state.harm.rows
        needed = persistence.recovery_days(rows, [day.period.start for day in days], day_length(self._calendar))
        if persistence.has_recovered(daily, shortfall, needed):
            state.harm, state.judged_from = None, rows.end
            return
        quoted, newest = shortfall(daily[-QUOTED_DAYS:].sum(0)), shortfall(daily[-1])
        if persistence.still_shows(float(quoted.size), float(newest.size)):
            state.harm = self._describe(state.standard, days[-QUOTED_DAYS:], rows.start)

    def learn(self, state: BusinessState) -> None:
        """Where the reference gives no standard, the first days do."""
        if state.standard is None and len(days := self._days_since(EPOCH)) >= LEARNING_DAYS:
            state.standard = BusinessStandard.of(self._series, days)

    def accept(self, state: BusinessState) -> None:
        if state.harm is None or state.standard is None:
            return
        days = self._days_since(state.harm.rows.start)[-QUOTED_DAYS:]
        usual_sd, state.standard, state.harm = state.standard.daily_sd, None, None
        if days:
            present = BusinessStandard.of(self._series, days)
            state.standard = msgspec.structs.replace(present, daily_sd=max(present.daily_sd, usual_sd))

    def _choose_standard(self, state: BusinessState) -> None:
        """The reference's, unless a later one of the same metric was learnt or accepted."""
        if state.standard and state.standard.key != self._series.key:
            state.standard = state.harm = None
        if self._fitted and (state.standard is None or state.standard.period.end <= self._fitted.period.end):
            state.standard = self._fitted

    def _days_since(self, moment: datetime) -> list[Reading]:
        recent = (reading for reading in self._readings if reading.period.start >= moment)
        return self._by_day(reading for reading in recent if not overlaps(reading.period, self._unfit))

    def _by_day(self, readings: Iterable[Reading]) -> list[Reading]:
        by_day = defaultdict(list)
        for reading in readings:
            if reading.rows and np.isfinite(reading.mean):
                by_day[day_of(self._calendar, reading.period.start)].append(reading)
        return [_pooled(readings) for readings in by_day.values()]

    def _describe(self, standard: BusinessStandard, days: list[Reading], onset: datetime) -> Condition:
        series, present = self._series, _pooled(days)
        subject = f"the lift in {series.column} over the control group" if series.metric == "lift" else series.column
        mean, usual = format_pair(present.mean, standard.mean)
        when = capitalised(self._calendar.period(present.period))
        when += ", leaving out part of that time," if overlaps(present.period, self._unfit) else ""
        sentence = f"{when} {subject} averaged {mean}, against {usual} {self._calendar.period(standard.period)}."
        size = (standard.mean - present.mean) / standard.harmful_fall
        return Condition("harm", BUSINESS, series.column, sentence, Window(onset, present.period.end), size)


def _pooled(readings: Sequence[Reading]) -> Reading:
    rows = sum(reading.rows for reading in readings)
    mean = sum(reading.mean * reading.rows for reading in readings) / rows
    return Reading(span_of(reading.period for reading in readings), mean, rows)


def _sums(days: Sequence[Reading]) -> Floats:
    return np.array([(day.mean * day.rows, day.rows, 1.0) for day in days])
