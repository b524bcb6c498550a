"""The two units in which retraining counts time: rounds, and the longer periods that are probed."""

from math import ceil

from driftloop.core.data.windows import DAY, Calendar

_ROWS_PER_ROUND = 120  # more would make each comparison surer, and a retrain later
_MAX_ROUND_LENGTH = 28  # in days, or in windows if those are longer
_DAYS_A_WEEK = 7


def round_calendar(calendar: Calendar, typical_rows: float) -> Calendar:
    """The monitor's rounds: the shortest runs of windows, at least a day, with enough rows to compare two models on.

    A round of several days is made whole weeks, so that each has the same weekdays.
    """
    unit = max(calendar.size, DAY)
    rows_per_unit = max(typical_rows * (unit / calendar.size), 1)
    units = min(ceil(_ROWS_PER_ROUND / rows_per_unit), _MAX_ROUND_LENGTH)
    if unit == DAY and units > 1:
        units = _DAYS_A_WEEK * ceil(units / _DAYS_A_WEEK)
    return Calendar(unit * units, calendar.zone)


def period_calendar(rounds: Calendar) -> Calendar:
    """The periods that probes test: the shortest runs of rounds that last at least a week."""
    return Calendar(rounds.size * ceil(_DAYS_A_WEEK * DAY / rounds.size), rounds.zone)
