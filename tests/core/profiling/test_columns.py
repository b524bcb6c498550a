"""The contract that every kind of column keeps. A new kind needs a line in `EXAMPLES`."""

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import InspectedRows
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.columns.registry import KINDS, infer_kind
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.store import codec
from tests.core.profiling.support import fit_schema

# For each kind: the reference's values, a window's, and the window's commonest value with its count.
EXAMPLES = {
    NumericColumn: ([float(n % 97) for n in range(1000)], [3.0, 3.0, 3.0, 50.5, 1e9, None], "3", 3),
    CategoricalColumn: (["a"] * 600 + ["b"] * 300 + ["c"] * 100, ["b", "b", "b", "a", "new", None], "b", 3),
}


class Example:
    """A column fitted to the kind's example, with the window's rows and profile."""

    def __init__(self, kind):
        reference, window, self.commonest_value, self.commonest_count = EXAMPLES[kind]
        self.reference_rows, self.rows = Chunk(pa.table({"x": reference})), Chunk(pa.table({"x": window}))
        self.schema = fit_schema(self.reference_rows.table)
        self.column = self.schema.columns[0]
        self.scores = Reference(self.schema, Profile.of(self.schema, self.reference_rows)).scores_of(0)
        self.profile = Profile.of(self.schema, self.rows).column(self.schema, 0)


@pytest.fixture(params=KINDS)
def example(request):
    example = Example(request.param)
    assert type(example.column) is request.param
    return example


def test_a_profile_counts_each_row_in_the_bin_that_it_is_given(example):
    counts = np.bincount(example.column.bin_rows(example.rows), minlength=example.column.width + 1)
    assert example.profile.counts[0].tolist() == counts[:-1].tolist()
    assert example.profile.missing[0] == counts[-1] == 1


def test_a_segments_row_is_the_profile_of_its_rows_alone(example):
    rows = np.array([0, 3, 5])
    with_segment = example.column.profile(example.rows, [rows])
    alone = example.column.profile(Chunk(example.rows.table.take(rows)), [])
    for field in ("counts", "missing", "nonfinite", "mean", "squares"):
        assert getattr(with_segment, field)[1] == approx(getattr(alone, field)[0])


def test_a_stored_column_bins_rows_as_before(example):
    (stored,) = codec.decode(codec.encode(example.schema), ProfileSchema).columns
    assert type(stored) is type(example.column)
    assert stored.bin_rows(example.rows).tolist() == example.column.bin_rows(example.rows).tolist()


def test_an_absent_column_is_all_missing(example):
    profile = example.column.profile(Chunk(pa.table({"other": [1, 2]})), [])
    assert (profile.counts.sum(), profile.missing[0]) == (0, 2)


def test_the_encoding_is_finite_and_tells_values_apart(example):
    encoded = example.column.encode(example.rows, example.scores)
    assert encoded.shape == (example.column.encoded_width, len(example.rows))
    assert np.isfinite(encoded).all()
    assert (encoded[:, 0] == encoded[:, 1]).all()
    assert (encoded[:, 0] != encoded[:, 3]).any()


def test_slices_and_groups_share_out_the_references_rows(example):
    bins = example.column.bin_rows(example.reference_rows)
    names, slice_of_bin = example.column.slices(example.scores, example.column.width + 1)
    assert set(slice_of_bin[bins]) == set(range(len(names)))
    assert set(example.column.group_bins(example.scores, most=6)[bins]) == {0, 1, 2}


def test_a_column_describes_its_values(example):
    assert example.column.commonest_value(example.profile) == example.commonest_value
    assert example.column.commonest_count(example.profile) == example.commonest_count
    labels, (counts,) = example.column.histogram([example.profile], str)
    assert len(labels) == len(counts)
    assert counts.sum() == approx(5)


@pytest.mark.parametrize(
    ("values", "untyped", "kind", "identifier"),
    [
        ([1.5, 2.5], False, NumericColumn, False),
        (["1.5", "2.5"], True, NumericColumn, False),
        (["1.5", "2.5"], False, CategoricalColumn, False),
        (["007", "012"], True, CategoricalColumn, False),
        ([True, False], False, CategoricalColumn, False),
        (list(range(300)), False, NumericColumn, True),
        (["2025-01-06", "2025-01-07"], False, CategoricalColumn, True),
        ([f"order {number}" for number in range(60)], False, CategoricalColumn, True),
    ],
)
def test_a_columns_kind_is_inferred_from_its_values(values, untyped, kind, identifier):
    column = pa.chunked_array([values])
    assert infer_kind(column, untyped) is kind
    assert kind.looks_like_identifier("x", InspectedRows(Chunk(pa.table({"x": column})))) == identifier
