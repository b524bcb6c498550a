"""The bounded sample."""

import numpy as np
import pyarrow as pa
from pytest import approx

from driftloop.core.profiling.sample import Sampler

RNG = np.random.default_rng(0)
TABLE = pa.table({"x": RNG.normal(size=20_000), "c": np.where(RNG.random(20_000) < 0.3, "a", "b")})


def sample(tables, size, hashed_columns):
    sampler = Sampler(size, hashed_columns)
    for table in tables:
        sampler.add(table)
    return sampler.rows


def test_a_sample_ignores_the_order_and_the_chunks_in_which_rows_come():
    halves = [TABLE.take(rows) for rows in np.split(np.random.default_rng(1).permutation(len(TABLE)), 2)]
    assert len(sample(halves, 500, ["x"])) == 500
    assert sample(halves, 500, ["x"]) == sample([TABLE], 500, ["x"])


def test_a_sample_is_uniform_even_over_repeated_rows():
    assert sample([TABLE], 2000, ["c"])["c"].to_pylist().count("a") == approx(600, abs=70)


def test_copies_are_counted_across_chunks_though_few_meet_in_the_sample():
    sampler = Sampler(100, ["x"])
    sampler.add(TABLE)
    assert sampler.repeated_share == 0
    sampler.add(TABLE.slice(0, 10_000))
    assert sampler.repeated_share == approx(2 / 3, abs=0.05)
