"""Selecting columns and segments."""

import numpy as np

from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.statistics.cells import ProfileCells
from tests.core.statistics.support import reference


def test_only_all_rows_are_selected_unless_segments_are_asked_for():
    schema = reference()[0].schema
    assert [(cell.segment, cell.column) for cell in ProfileCells(schema)] == [("", name) for name in schema.index]


def test_a_segment_leaves_out_its_own_column():
    schema = reference()[0].schema
    cells = ProfileCells(schema, schema.mask(CategoricalColumn), by_segment=True)
    assert [cell.column for cell in cells if cell.segment == ""] == ["side", "kind", "store", "prediction"]
    assert [cell.column for cell in cells if cell.segment == "side=left"] == ["kind", "store", "prediction"]


def test_a_block_gives_each_key_the_value_of_its_own_cell():
    schema = reference()[0].schema
    labels = np.array([[f"{segment}/{name}" for name in schema.index] for segment in schema.segments])
    block = ProfileCells(schema, by_segment=True).block("metric", labels, labels)
    assert block.values.tolist() == [f"{segment}/{column}" for segment, column, _ in block.keys]
