"""Properties of profiles that hold for any input."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftloop
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.profile import Profile
from driftloop.errors import ServiceError
from driftloop.store import codec
from tests.core.profiling.support import fit_schema

numbers = st.none() | st.floats() | st.integers(-3, 3).map(float)
tables = st.lists(st.tuples(numbers, st.sampled_from([None, "a", "b", "c", ""])), min_size=1, max_size=60).map(
    lambda rows: pa.table(
        {"x": pa.array([row[0] for row in rows], pa.float64()), "c": pa.array([row[1] for row in rows], pa.string())}
    )
)


@given(tables, tables, st.integers(1, 20), st.randoms())
def test_batch_size_row_order_and_merging_never_change_the_counts(reference, table, size, random):
    schema, order = fit_schema(reference, segments=["c"]), random.sample(range(len(table)), len(table))
    whole = Profile.of(schema, Chunk(table))
    parts = [Profile.of(schema, Chunk(table.take(order[start : start + size]))) for start in range(0, len(table), size)]
    merged = codec.decode(codec.encode(reduce(Profile.merge, parts)), Profile)
    for name in ("rows", "counts", "present", "missing", "nonfinite"):
        assert np.array_equal(getattr(whole, name), getattr(merged, name))
    assert (whole.counted == whole.rows[:, None]).all()
    assert np.array_equal(whole.sketches[0].weights, merged.sketches[0].weights)


@given(tables, tables)
def test_any_table_gives_finite_values_or_a_reason(reference, current):
    found = driftloop.compare(reference, current)
    assert (np.isfinite(found["value"]) | found["reason"].notna() | (found["metric"] == "verdict")).all()


def test_a_stored_profile_is_small_however_many_rows():
    rng = np.random.default_rng(0)
    columns = {f"n{index}": rng.lognormal(size=100_000) for index in range(40)}
    table = pa.table(columns | {f"c{index}": rng.integers(0, 20, 100_000).astype(str) for index in range(10)})
    assert len(codec.encode(Profile.of(fit_schema(table.slice(0, 5000)), Chunk(table)).for_storage())) < 100_000


def test_a_newer_format_is_refused():
    with pytest.raises(ServiceError, match="upgrade"):
        codec.decode(b"\xff" + codec.encode([1])[1:], list[int])
