"""Each derived metric's one formula gives the right values on arrays and in SQL."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.profiling.formulas import ArrayOperations
from driftloop.warehouse.sql_formulas import Sql, SqlOperations

NAN = np.nan
CASES = [
    ("above", [[0.2, 0.8, 0.9, None, NAN]], [0, 0, 1, NAN, NAN]),
    ("confidence", [[0.2, 0.9, None]], [0.8, 0.9, NAN]),
    ("confidence", [[0.2, 0.5, 0.1], [0.7, 0.3, None], [0.1, 0.2, 0.3]], [0.7, 0.5, NAN]),
    ("gap", [[1, 2, None], [3, 1.5, 1]], [2, 0.5, NAN]),
    ("business", [[5, None]], [5, NAN]),
    ("business", [[5, 7], [0, 1]], [5, NAN]),
    ("control", [[5, 7], [0, 1]], [NAN, 7]),
    (
        "mismatch",
        [[0.1, 1, None, None, 1, 1, 1], [float(np.float32(0.1)), 2, None, 1, NAN, np.inf, 2], [1, 1, 1, 1, 1, 1, 0]],
        [0, 1, 0, 1, 1, 1, NAN],
    ),
]


@pytest.mark.parametrize(("kind", "inputs", "expected"), CASES)
def test_arrays_and_sql_give_the_same_values(kind, inputs, expected):
    names = [f"c{index}" for index in range(len(inputs))]
    metric = DerivedMetric(kind, "column", "metric", names, threshold=0.8)
    arrays = [np.array(values, float) for values in inputs]
    assert metric.formula(ArrayOperations(), arrays) == approx(expected, nan_ok=True)
    table = pa.table([pa.array(values, pa.float64()) for values in inputs], names=names)
    with duckdb.connect() as connection:
        rows = connection.from_arrow(table).select(str(metric.formula(SqlOperations(), list(map(Sql, names)))))
        assert np.array(rows.fetchall(), float).ravel() == approx(expected, nan_ok=True)
