"""Calendar columns are found by their names and values, or by how they follow the rows' times."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns import calendar
from driftloop.core.profiling.columns.base import InspectedRows
from driftloop.core.profiling.columns.registry import infer_kind

ROWS = 1_500
RNG = np.random.default_rng(0)
TIMES = pd.Series(pd.Timestamp("2025-03-10", tz="UTC") + pd.to_timedelta(RNG.uniform(0, 56, ROWS), unit="D"))
DAY = (TIMES - TIMES.min().normalize()).dt.days.to_numpy()
IN_CHICAGO = TIMES.dt.tz_convert("America/Chicago")

BY_TIME = {
    "year": (TIMES.dt.year, "year"),
    "month": (TIMES.dt.month, "month"),
    "month from 0": (TIMES.dt.month - 1, "month"),
    "month in German": (TIMES.dt.month.map({3: "März", 4: "April", 5: "Mai"}), "month"),
    "month with a leading zero": (TIMES.dt.strftime("%m"), "month"),
    "quarter": ("Q" + TIMES.dt.quarter.astype(str), "quarter"),
    "week": (TIMES.dt.isocalendar().week.astype(int), "week"),
    "day": (TIMES.dt.day, "day"),
    "day in another zone": (IN_CHICAGO.dt.day, "day"),
    "day of year": (TIMES.dt.day_of_year, "day_of_year"),
    "yyyymmdd": (TIMES.dt.strftime("%Y%m%d").astype(int), "date"),
    "days since launch": (DAY + 400, "date"),
    "weekday from Monday": (TIMES.dt.day_of_week, "weekday"),
    "weekday from Sunday": ((TIMES.dt.day_of_week + 1) % 7, "weekday"),
    "weekend": (TIMES.dt.day_of_week >= 5, "weekday"),
    "hour": (TIMES.dt.hour, "hour"),
    "minute of the day": (TIMES.dt.hour * 60 + TIMES.dt.minute, "hour"),
    "a constant that equals the month": (np.full(ROWS, 3), ""),
    "each day's weather": (RNG.choice(["sun", "rain"], 56)[DAY], ""),
    "each day's price": (np.cumsum(RNG.integers(-3, 5, 56))[DAY], ""),
    "each month's interest rate": (TIMES.dt.month.map({3: 4.5, 4: 4.25, 5: 4.0}), ""),
    "a release in mid-month": ((DAY > 35).astype(int), ""),
    "heat by time of day": (np.sin(TIMES.dt.hour / 24 * np.pi) + RNG.normal(0, 0.1, ROWS), ""),
    "a rare flag": (RNG.random(ROWS) < 0.01, ""),
}


def scanned(name, values):
    rows = Chunk(pa.table({name: values}))
    scan = infer_kind(rows.table[name], untyped=False).start_scan(name, "feature")
    scan.add(rows)
    return scan, rows


@pytest.mark.parametrize("case", BY_TIME)
def test_a_column_of_any_name_is_found_by_the_rows_times(case):
    values, part = BY_TIME[case]
    scan, rows = scanned("x", values)
    times = TIMES.dt.as_unit("us").astype("int64").to_numpy()
    assert calendar.parts_in_reference([scan], InspectedRows(rows, times)) == [part]


@pytest.mark.parametrize(
    ("name", "values", "part"),
    [
        ("yr", [0], "year"),
        ("mnth", [5, 6], "month"),
        ("season", [2], "quarter"),
        ("arrival_date_year", [2015, 2016], "year"),
        ("arrival_date_week_number", [27, 28], "week"),
        ("arrival_date_day_of_month", [1, 31], "day"),
        ("DayOfWeek", [1, 7], "weekday"),
        ("workingday", [0, 1], "weekday"),
        ("month_sin", [0.5, 0.87], "date"),
        ("date_key", [20250612, 20250613], "date"),
        ("x", ["May", "June"], "month"),
        ("x", ["monthly"], ""),
        ("year", [1998, 2020], ""),
        ("birth_month", [1, 12], ""),
        ("orders_last_week", [1, 9], ""),
        ("logins_week", [0, 9], ""),
        ("hours_per_week", [20, 40], ""),
        ("months", [1, 12], ""),
        ("month", [1, 60], ""),
    ],
)
def test_without_times_both_the_name_and_the_values_must_fit(name, values, part):
    scan, rows = scanned(name, values)
    assert calendar.parts_in_reference([scan], InspectedRows(rows)) == [part]


@pytest.mark.parametrize(
    ("name", "before", "after", "part"),
    [
        ("month", [1, 2], [3], "month"),
        ("month", [1, 2], [-1, 3], ""),
        ("weekday", range(7), [2], "weekday"),
        ("weekday", range(7), range(7), ""),
    ],
)
def test_two_tables_are_excused_only_what_the_calendar_explains(name, before, after, part):
    assert calendar.part_between_tables(scanned(name, list(before))[0], scanned(name, list(after))[1]) == part


def test_a_cycle_differs_only_between_windows_that_do_not_go_round_it():
    windows = timedelta(hours=6), timedelta(days=1), timedelta(weeks=1)
    differs = {
        part: [calendar.differs_between_windows(part, window) for window in windows]
        for part in ("hour", "weekday", "month")
    }
    assert differs == {"hour": [True, False, False], "weekday": [True, True, False], "month": [True, True, True]}
