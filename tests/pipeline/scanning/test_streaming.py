"""Cutting a stream of rows into chunks."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Window, from_micros
from driftloop.pipeline.scanning import streaming
from driftloop.pipeline.scanning.streaming import by_window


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


@pytest.mark.parametrize("batch_rows", [7, 100, 1000])
def test_rows_in_time_order_are_cut_at_the_same_places_whatever_the_batches(batch_rows, monkeypatch):
    monkeypatch.setattr(streaming, "chunk_rows", lambda columns: 200)
    table = pa.table({TIME: np.arange(1000)})
    batches = (table.slice(first, batch_rows) for first in range(0, 1000, batch_rows))
    windows = [Window(from_micros(0), from_micros(250)), Window(from_micros(250), from_micros(1000))]
    cuts = sorted((index, chunk.table[TIME][0].as_py()) for index, chunk in by_window(batches, windows))
    assert cuts == [(0, first) for first in range(0, 250, 100)] + [(1, first) for first in range(250, 1000, 100)]
