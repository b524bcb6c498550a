"""Properties of profiles, samples and windows that hold for any input."""

from datetime import UTC, datetime, timedelta
from functools import reduce
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftloop
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Calendar, Window, from_micros
from driftloop.core.profiling.column_scan import ColumnScan, choose_schema, scan_columns
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.sample import Sample
from driftloop.errors import ServiceError
from driftloop.pipeline.scanning.streaming import by_window
from driftloop.store import codec

numbers = st.none() | st.floats() | st.integers(-3, 3).map(float)
tables = st.lists(st.tuples(numbers, st.sampled_from([None, "a", "b", "c", ""])), min_size=1, max_size=60).map(
    lambda rows: pa.table(
        {"x": pa.array([row[0] for row in rows], pa.float64()), "c": pa.array([row[1] for row in rows], pa.string())}
    )
)


def grid_of(table):
    columns = [
        ColumnScan(name, "feature", table[name].type == pa.float64(), segment=name == "c")
        for name in table.column_names
    ]
    scan_columns(columns, [Chunk(table)])
    return choose_schema(columns, 10)


@given(tables, tables, st.integers(1, 20), st.randoms())
def test_batch_size_row_order_and_merging_never_change_the_counts(reference, table, size, random):
    schema, order = grid_of(reference), random.sample(range(len(table)), len(table))
    whole = Profile.of(schema, Chunk(table))
    parts = [Profile.of(schema, Chunk(table.take(order[start : start + size]))) for start in range(0, len(table), size)]
    merged = codec.decode(codec.encode(reduce(Profile.merge, parts)), Profile)
    for name in ("rows", "counts", "present", "missing", "nonfinite"):
        assert np.array_equal(getattr(whole, name), getattr(merged, name))
    assert (whole.seen == whole.rows[:, None]).all()
    assert np.array_equal(whole.sketches[0].weights, merged.sketches[0].weights)


@given(tables, tables)
def test_any_table_gives_finite_values_or_a_reason(reference, current):
    found = driftloop.compare(reference, current)
    assert (np.isfinite(found["value"]) | found["reason"].notna() | (found["metric"] == "verdict")).all()


def test_a_stored_profile_is_small_however_many_rows():
    rng = np.random.default_rng(0)
    columns = {f"n{index}": rng.lognormal(size=100_000) for index in range(40)}
    table = pa.table(columns | {f"c{index}": rng.integers(0, 20, 100_000).astype(str) for index in range(10)})
    assert len(codec.encode(Profile.of(grid_of(table.slice(0, 5000)), Chunk(table)).for_storage())) < 100_000


def test_a_newer_format_is_refused():
    with pytest.raises(ServiceError, match="upgrade"):
        codec.decode(b"\xff" + codec.encode([1])[1:], list[int])


def test_a_sample_ignores_order_and_is_uniform_even_over_repeated_rows():
    rng = np.random.default_rng(0)
    table = pa.table({"x": rng.normal(size=20_000), "c": np.where(rng.random(20_000) < 0.3, "a", "b")})
    halves = [Sample.of(table.take(rows), 500, ["x"]) for rows in np.split(rng.permutation(20_000), 2)]
    assert halves[0].merge(halves[1]).rows == Sample.of(table, 500, ["x"]).rows
    assert Sample.of(table, 2000, ["c"]).rows["c"].to_pylist().count("a") == pytest.approx(600, abs=70)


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


@given(st.lists(st.lists(st.integers(0, 50), max_size=30), max_size=5))
def test_each_row_goes_to_exactly_its_window(batches):
    spans = [(0, 10), (10, 20), (30, 45)]
    windows = [Window(*map(from_micros, span)) for span in spans]
    found = [[] for _ in spans]
    for index, chunk in by_window((pa.table({TIME: pa.array(batch, pa.int64())}) for batch in batches), windows):
        found[index] += chunk.table[TIME].to_pylist()
    assert list(map(sorted, found)) == [
        sorted(t for batch in batches for t in batch if start <= t < end) for start, end in spans
    ]
