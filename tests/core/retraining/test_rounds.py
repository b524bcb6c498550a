"""The lengths of rounds and of probed periods."""

from datetime import UTC, timedelta

import pytest

from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.retraining.rounds import period_calendar, round_calendar


@pytest.mark.parametrize(
    ("hours", "rows", "round_days"), [(1, 1000, 1), (24, 120, 1), (24, 100, 7), (24, 0, 28), (168, 50, 21)]
)
def test_a_round_is_a_day_or_whole_weeks_with_enough_rows(hours, rows, round_days):
    assert round_calendar(Calendar(timedelta(hours=hours), UTC), rows).size == round_days * DAY


@pytest.mark.parametrize(("round_days", "period_days"), [(1, 7), (3, 9), (7, 7), (21, 21)])
def test_a_period_is_whole_rounds_and_at_least_a_week(round_days, period_days):
    assert period_calendar(Calendar(round_days * DAY, UTC)).size == period_days * DAY
