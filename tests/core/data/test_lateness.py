"""When windows are measured, for feeds that are loaded in different ways."""

from zoneinfo import ZoneInfo

import pytest

from driftloop.core.data.lateness import COUNTED_PERIOD, LoadHistory, RowCounts
from driftloop.core.data.windows import DAY, HOUR, Calendar
from tests.support import day

ROWS = 1_000


def nightly(hours, share=1.0):
    """A feed of which a share comes so many hours after the end of its day, and the rest at once."""

    def rows(window, now):
        is_loaded = now >= Calendar(DAY, ZoneInfo("UTC")).at(window.start).end + hours * HOUR
        return round(ROWS * (1 if is_loaded else 1 - share)) if window.end <= now else 0

    return rows


PUNCTUAL = nightly(0, share=0)


def simulate(feed, days=12, size=DAY, every=DAY):
    """Each window that was measured, by the day it starts on, with its rows and its age in hours at the time."""
    calendar, history, measured_until, measured = Calendar(size, ZoneInfo("UTC")), None, day(-1), {}
    for run in range(days * DAY // every):
        now = day(0) + run * every
        windows = calendar.cover(calendar.at(now - COUNTED_PERIOD).start, calendar.at(now).end)
        counts = RowCounts(now, {window: feed(window, now) for window in windows})
        history = history.after(counts) if history else LoadHistory.begin(size, counts)
        for window in calendar.complete(measured_until, history.complete_until(counts, measured_until)):
            measured[(window.start - day(0)) / DAY] = (counts.rows[window], (now - window.end) / HOUR)
            measured_until = window.end
    return measured


@pytest.mark.parametrize(
    ("feed", "every", "age"),
    [
        (PUNCTUAL, DAY, 0),
        (nightly(2), DAY, 24),
        (nightly(2), HOUR, 2),
        (nightly(2, share=0.3), DAY, 24),
        (nightly(50), DAY, 72),
    ],
    ids=["punctual", "after the run", "with hourly runs", "in part", "two days late"],
)
def test_each_window_is_measured_whole_at_the_first_run_after_its_load(feed, every, age):
    assert set(simulate(feed, days=8, every=every).values()) == {(ROWS, age)}


def test_a_late_part_that_is_too_small_to_show_is_waited_for_once_it_has_come_twice():
    assert [rows for rows, _ in simulate(nightly(2, share=0.08), days=6).values()] == [920, 920, ROWS, ROWS, ROWS]


def test_hourly_windows_that_are_loaded_nightly_wait_from_the_second_night():
    measured = simulate(nightly(2), days=4, size=HOUR, every=HOUR)
    assert {rows for start, (rows, _) in measured.items() if start >= 1} == {ROWS}
    assert max(measured) > 2.9


def test_a_feed_that_becomes_late_is_waited_for_from_the_second_night():
    measured = simulate(lambda window, now: (nightly(2) if window.start >= day(6) else PUNCTUAL)(window, now))
    assert [start for start, (rows, _) in measured.items() if rows < ROWS] == [6]


@pytest.mark.parametrize(("feed", "age"), [(PUNCTUAL, 0), (nightly(2), 24)], ids=["punctual", "late"])
def test_a_feed_that_dies_after_an_outage_is_found_empty_at_its_usual_age(feed, age):
    def with_outage(window, now):
        is_missing = window.start >= day(10) or (window.start >= day(4) and now < day(9))
        return 0 if is_missing else feed(window, now)

    measured = simulate(with_outage, days=13)
    assert (measured[4], measured[10]) == ((0, age), (0, age))


def test_a_feed_that_stopped_long_before_the_first_run_is_not_waited_for():
    assert simulate(lambda window, _: ROWS * (window.start < day(-6)), days=1) == {-1: (0, 0)}
