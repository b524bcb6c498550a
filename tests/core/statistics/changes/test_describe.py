"""What `describe_change` does beyond `compare`: segments, identifiers, and two profiles that are both windows'."""

import pyarrow as pa

from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.registry import infer_kind
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema, scan_chunk
from driftloop.core.statistics.changes.describe import describe_change


def describe(reference, before, after, *, role="feature", segment=""):
    """Of the column x. Rows take turns to be in the north and the south."""
    chunks = [
        Chunk(pa.table({"x": values, "region": ["north", "south"] * (len(values) // 2)}))
        for values in (reference, before, after)
    ]
    scans = [
        infer_kind(chunks[0].table[name], untyped=False).start_scan(name, role, is_segment=name == "region")
        for name in ("x", "region")
    ]
    scan_chunk(scans, chunks[0])
    schema = ProfileSchema.fit(scans, bins=10)
    profiles = [Profile.of(schema, chunk).for_storage().column(schema, 0) for chunk in chunks[1:]]
    return describe_change(schema.columns[0], *profiles, segment, schema.segments.index(segment))


def test_a_segment_is_described_by_its_own_rows():
    usual = [10, 20, 30, 40] * 50
    clause = describe(usual, usual, [30, 20, 50, 40] * 50, segment="region=north")
    assert clause == "where region=north, the mean of x rose from 20 to 40"


def test_nothing_is_said_of_equal_sides_or_of_an_identifier():
    usual, moved = ["a", "b"] * 50, ["a", "c"] * 50
    assert describe(usual, usual, usual) is None
    assert describe(usual, usual, moved, role="identifier") is None


def test_a_level_that_a_stored_profile_does_not_name_is_given_a_bound():
    usual = ["a", "b"] * 500
    before = usual[:960] + [f"new{number}" for number in range(20)] * 2
    after = usual[:800] + ["new9"] * 200
    assert describe(usual, before, after) == "the share of new9 in x went from at most 0.2% to 20%"
