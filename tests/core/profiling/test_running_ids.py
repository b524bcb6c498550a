"""Row numbers and running ids are told from features, between two tables and in a log."""

import numpy as np
import pyarrow as pa
import pytest

from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import InspectedRows
from driftloop.core.profiling.columns.registry import infer_kind

ROWS = 4_000
DAYS = 20
TIMES = np.linspace(0, DAYS * 86_400e6, ROWS, endpoint=False).astype(np.int64)


def with_gaps(rng):
    return 10_000 + np.cumsum(rng.integers(1, 40, ROWS))


def order_lines(rng):
    return 500_000 + np.cumsum(rng.random(ROWS) < 0.2)


# Each gives a column's values in time order.
IDS = {
    "counter": lambda rng: np.arange(ROWS),
    "gaps": with_gaps,
    "floats with nulls": lambda rng: np.where(rng.random(ROWS) < 0.05, np.nan, with_gaps(rng)),
    "lines of an order": order_lines,
    "lines of an order, as text": lambda rng: [f"INV-{number}" for number in order_lines(rng)],
    "epoch seconds": lambda rng: 1.7e9 + np.cumsum(rng.exponential(400, ROWS)),
    "epoch milliseconds": lambda rng: 1_700_000_000_000 + TIMES // 1000,
}
FEATURES = {
    "trend": lambda rng: np.linspace(0, 20, ROWS) + rng.normal(size=ROWS),
    "trend in whole numbers": lambda rng: np.round(np.linspace(1000, 5000, ROWS) + rng.normal(0, 100, ROWS)),
    "distinct salaries": lambda rng: rng.choice(np.arange(20_000, 200_000), ROWS, replace=False),
    "prices that jump": lambda rng: np.round(rng.normal(5e4, 5e3, ROWS)) + np.repeat([0, 1e5], ROWS // 2),
    "dollars that become cents": lambda rng: rng.integers(100, 10_000, ROWS) * np.repeat([1, 100], ROWS // 2),
    "readings far from zero": lambda rng: rng.normal(1e9, 1, ROWS) + np.repeat([0, 500], ROWS // 2),
    "revenues as large as times": lambda rng: rng.normal(1.2e9, 1e7, ROWS) + np.repeat([0, 5e8], ROWS // 2),
    "stores": lambda rng: rng.integers(0, 300, ROWS),
    "stores, as text": lambda rng: [f"s{number}" for number in rng.integers(0, 300, ROWS)],
}


def is_id(name, values, *, times=None, other=None):
    rows = Chunk(pa.table({name: values}))
    other_table = None if other is None else Chunk(pa.table({name: other}))
    return infer_kind(rows.table[name], untyped=False).looks_like_identifier(
        name, InspectedRows(rows, times, other_table)
    )


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("case", IDS | FEATURES)
def test_a_log_is_judged_by_its_times_whatever_the_order_of_its_rows(case, shuffled):
    rng = np.random.default_rng(0)
    values = np.array((IDS | FEATURES)[case](rng))
    order = rng.permutation(ROWS) if shuffled else np.arange(ROWS)
    assert is_id("x", values[order], times=TIMES[order]) == (case in IDS)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("case", IDS | FEATURES)
def test_two_tables_are_judged_by_how_one_carries_on_from_the_other(case, shuffled):
    rng = np.random.default_rng(0)
    first, second = np.split(np.array((IDS | FEATURES)[case](rng)), 2)
    if shuffled:
        first, second = rng.permutation(first), rng.permutation(second)
    # Shuffled text has no order left, so only its name can tell.
    name = "order_no" if shuffled and case == "lines of an order, as text" else "x"
    assert is_id(name, first, other=second) == (case in IDS)


def test_ids_are_found_where_a_log_has_only_dates():
    dates = TIMES - TIMES % 86_400_000_000
    assert is_id("x", with_gaps(np.random.default_rng(0)), times=dates)


def test_the_time_of_day_in_a_single_day_is_no_id():
    times = TIMES // DAYS
    assert not is_id("x", times // 60_000_000, times=times)


@pytest.mark.parametrize("case", IDS)
def test_a_training_table_is_judged_by_the_order_of_its_rows(case):
    assert is_id("order_no", IDS[case](np.random.default_rng(0)))


@pytest.mark.parametrize("name", ["x", "store_id"])
def test_a_feature_by_which_both_tables_are_sorted_is_no_id(name):
    rng = np.random.default_rng(0)
    first, second = np.sort(rng.integers(0, 300, (2, ROWS)))
    assert not is_id(name, first, other=second)


@pytest.mark.parametrize("name", ["Unnamed: 0", "_0", "__index_level_0__", "index", "requestId"])
def test_a_saved_index_that_starts_again_is_known_by_its_name(name):
    rng = np.random.default_rng(0)
    first, second = (rng.choice(rows * 10, rows, replace=False) for rows in (100, 900))
    assert is_id(name, first, other=second)
    assert not is_id("price_index", first, other=second)
