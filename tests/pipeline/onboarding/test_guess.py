from datetime import timedelta

import pytest

from driftloop.core.data.windows import DAY, HOUR
from driftloop.pipeline.onboarding.guess import WEEK, guess_reference, guess_window
from tests.support import START


@pytest.mark.parametrize(
    ("days", "rows_per_day", "window"), [(7, 1000, HOUR), (60, 1000, DAY), (7, 50, DAY), (60, 5, WEEK)]
)
def test_the_window_suits_the_logs_length_and_traffic(days, rows_per_day, window):
    assert guess_window(timedelta(days=days), rows_per_day) == window


@pytest.mark.parametrize(("log_days", "reference_days"), [(0.5, 1), (41, 20), (200, 56), (800, 364)])
def test_a_longer_log_gets_a_longer_reference(log_days, reference_days):
    reference = guess_reference(START, timedelta(days=log_days))
    assert reference.end - reference.start == timedelta(days=reference_days)
