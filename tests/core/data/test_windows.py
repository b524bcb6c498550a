"""Windows follow the calendar, whatever its clocks do."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from driftloop.core.data.windows import Calendar


@given(
    st.sampled_from(["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.sampled_from([15, 60, 90, 360, 1440, 4320, 10_080]),
    st.sampled_from([datetime(2025, 3, 28), datetime(2025, 10, 2), datetime(2025, 10, 24), datetime(2017, 10, 12)]),
)
def test_windows_tile_time_through_clock_changes(zone, minutes, start):
    calendar = Calendar(timedelta(minutes=minutes), ZoneInfo(zone))
    windows = list(
        calendar.complete(
            calendar.ceil(calendar.utc(start)), calendar.utc(start) + 4 * max(calendar.size, timedelta(1))
        )
    )
    assert all(first.start < first.end == second.start for first, second in pairwise(windows))
    assert all(
        calendar.at(window.start) == window == calendar.at(window.end - timedelta(microseconds=1)) for window in windows
    )


def test_days_follow_the_local_calendar_and_weeks_start_on_monday():
    berlin = ZoneInfo("Europe/Berlin")
    hours = [
        Calendar(timedelta(days=1), berlin).at(datetime(2025, *date, 12, tzinfo=UTC)).hours
        for date in ((3, 30), (10, 26))
    ]
    assert hours == [23, 25]
    assert Calendar(timedelta(weeks=1), berlin).at(datetime(2025, 1, 12, 22, tzinfo=UTC)).start == datetime(
        2025, 1, 6, tzinfo=berlin
    )
