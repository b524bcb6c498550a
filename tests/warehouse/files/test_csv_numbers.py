from pathlib import Path

import duckdb
import pytest

from driftloop.warehouse.files.csv_numbers import detect_decimal_mark, plain_number_sql


@pytest.mark.parametrize(
    ("cells", "mark"),
    [({"1,234", "1,5"}, ","), ({"1,234", "0.25"}, "."), ({"1.234"}, "."), ({"1.234,5"}, ","), ({"7", "a, b"}, ".")],
)
def test_cells_that_can_be_read_only_one_way_decide_the_decimal_mark(cells, mark):
    assert detect_decimal_mark(Path("log.csv"), "\t", {"x": cells}) == mark


@pytest.mark.parametrize(
    ("cell", "mark", "plain"),
    [("1,234.5", ".", "1234.5"), ("-1.234,5", ",", "-1234.5"), ("1'234,5", ",", "1234.5"), ("a, b", ",", "a, b")],
)
def test_numbers_are_rewritten_plainly_and_text_is_left_alone(cell, mark, plain):
    query = f"SELECT {plain_number_sql('x', mark)} FROM (SELECT ? AS x)"
    assert duckdb.execute(query, [cell]).fetchall() == [(plain,)]
