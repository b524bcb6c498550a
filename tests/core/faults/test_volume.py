"""Logs that stop, loads that stop part-way, and loads that run twice."""

import math

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

from driftloop.core.faults.gaps import Gaps
from tests.core.faults.support import Feed, change, no_rows
from tests.support import day

VOLUME = [("volume", "")]


@pytest.mark.parametrize(("expected_rows", "first_fault"), [(400, 1), (3, 4), (math.nan, 3), (0.4, None)])
def test_logs_have_stopped_once_enough_rows_are_missed(expected_rows, first_fault):
    found = Feed().found(no_rows, days=6, expected_rows=expected_rows)
    assert (found.index(VOLUME) + 1 if VOLUME in found else None) == first_fault


def test_a_gap_is_dated_from_its_start_and_ends_with_the_first_rows():
    feed = Feed()
    feed.day(no_rows)
    (fault,) = feed.day(no_rows)
    assert fault.sentence == "No rows were logged from 3 February 2025 to 4 February 2025."
    assert feed.found() == [[]]


def test_empty_weekends_and_holidays_are_normal_but_do_not_end_an_outage():
    feed = Feed("workdays")
    assert feed.found(no_rows, is_holiday=True) + feed.found(days=4) + feed.found(no_rows, days=2) == [[]] * 7
    assert feed.found(no_rows, days=7) == [VOLUME] * 7


def test_an_accepted_gap_is_normal_to_its_end_and_in_later_weeks():
    feed = Feed()
    feed.checker.accept(*feed.day(no_rows))
    assert feed.found(no_rows) + feed.found(days=5) + feed.found(no_rows) == [[]] * 7
    assert feed.found(no_rows) == [VOLUME]


def test_gaps_on_no_fixed_day_are_normal_if_the_reference_has_many():
    feed = Feed()
    values = feed.baseline.history.values.copy()
    values[[2, 3, 11, 19]] = 0
    history = type(feed.baseline.history)(feed.baseline.history.windows, values, feed.baseline.history.sizes)
    gaps = Gaps(structs.replace(feed.baseline, history=history), feed.calendar)
    assert [bool(gaps.extend(feed.calendar.at(day(number)), 300)) for number in (28, 29, 30)] == [False, False, True]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda frame: frame[frame["ts"].dt.hour < 9], "where about 300 were expected. Next to none came from 08:"),
        (lambda frame: frame[::20], "Only 15 rows were logged on 3 February 2025"),
    ],
)
def test_a_load_that_stopped_or_lost_nearly_all_is_a_fault_except_on_a_holiday(damage, words):
    (fault,) = Feed().day(damage)
    assert fault.check == "volume"
    assert words in fault.sentence
    assert Feed().found(damage, is_holiday=True) == [[]]


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_double_load_is_a_fault_and_double_the_traffic_is_not(rows):
    feed = Feed(rows=rows)
    (fault,) = feed.day(lambda frame: pd.concat([frame, frame]))
    assert fault.check == "duplicates"
    assert f"About 100% of the {2 * rows:,} rows on 3 February 2025" in fault.sentence
    other_rows = change("heat", lambda heat: heat + np.linspace(-1, 1, len(heat)))
    assert feed.found(lambda frame: pd.concat([frame, other_rows(frame)])) == [[]]
