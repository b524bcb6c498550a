"""The query for a fine histogram of a number, in DuckDB's dialect, from which the others are transpiled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.profiling.formulas import Operations, Term
from driftloop.warehouse.sql_formulas import Sql, SqlOperations, double_literal, is_finite

ROWS = "dl_rows"  # stands for the relation that is aggregated
MAX_SCALE = 1e100  # keeps the query's arithmetic far from overflow

_BINS_PER_LOG_UNIT = 800  # so that a fine bin is about an eighth of a percent of its distance from the centre
_BINS_PER_LOG_ODDS_UNIT = 200  # of a probability, towards 0 and 1, where log loss is steep
_PARTS_PER_SPLIT = 256
_BIN_NUMBERS_PER_PASS = 10**9  # keeps the bins of one pass of splitting apart from the next's
_MAX_SQUARED = 1e140  # larger values would overflow the variance, which some warehouses refuse
_DENORMAL = 1e-300


def _first_input(_operations: Operations, inputs: list[Term]) -> Term:
    return inputs[0]


@dataclass(frozen=True)
class Quantity:
    """A number for each row, which is `formula` of the columns `names`, and how finely to bin it."""

    names: Sequence[str]
    formula: Callable[[Operations, list[Term]], Term] = _first_input
    edges: Floats = field(default_factory=lambda: np.empty(0))  # no fine bin has values on both sides of one
    center: float = 0.0
    scale: float = 0.0  # fine bins are narrowest within this of the centre; at 0, the edges alone make the bins
    is_probability: bool = False
    split_ranges: Sequence[tuple[float, float]] = ()  # if given, only values in these count, each split evenly
    split_pass: int = 0


def histogram_query(quantity: Quantity, inputs: list[str], keys: list[str]) -> str:
    """One row for each fine bin and value of the keys, with the columns that `HistogramBins.of` reads.

    `inputs` and `keys` are SQL for columns of `ROWS`. A value that is not finite gets bin -1, with itself as its
    fine bin.
    """
    value = quantity.formula(SqlOperations(), [Sql(f"CAST({column} AS DOUBLE)") for column in inputs])
    selected_keys = "".join(f", {column} AS k{index}" for index, column in enumerate(keys))
    key_aliases = "".join(f", k{index}" for index in range(len(keys)))
    odds_bin = "0"
    if quantity.is_probability:
        odds_bin = f"CASE WHEN x > 0 AND x < 1 THEN FLOOR({_BINS_PER_LOG_ODDS_UNIT} * LN(x * (1 - x))) END"
    in_split_ranges = " OR ".join(f"({_between(low, high)})" for low, high in quantity.split_ranges)
    finite = is_finite("x")
    return f"""
        SELECT bin, fine, COUNT(*) AS n, AVG(v) AS mean, MIN(v) AS low, MAX(v) AS high,
               VAR_POP(CASE WHEN ABS(v) < {double_literal(_MAX_SQUARED)} THEN v END) AS spread {key_aliases}
        FROM (
            SELECT CASE WHEN {finite} THEN {_edge_bin(np.unique(quantity.edges))} ELSE -1 END AS bin,
                   CASE WHEN {finite} THEN CAST({_fine_bin(quantity)} AS DOUBLE) ELSE x END AS fine,
                   CASE WHEN {finite} THEN x END AS v, {odds_bin} AS steep {key_aliases}
            FROM (SELECT CAST({value} AS DOUBLE) AS x {selected_keys} FROM {ROWS} AS scan) AS q
            WHERE {in_split_ranges or "1 = 1"}
        ) AS marked GROUP BY bin, fine, steep {key_aliases}"""


def _between(low: float, high: float) -> str:
    return f"x >= {double_literal(low)} AND x <= {double_literal(high)}"


def _edge_bin(edges: Floats, first_bin: int = 0) -> str:
    """How many edges lie below x, as a binary search in nested CASE expressions."""
    if not len(edges):
        return str(first_bin)
    middle = len(edges) // 2
    # Not every dialect reads the denormal number just below zero.
    at_or_below = "x < 0" if -_DENORMAL < edges[middle] < 0 else f"x <= {double_literal(edges[middle])}"
    lower_half = _edge_bin(edges[:middle], first_bin)
    upper_half = _edge_bin(edges[middle + 1 :], first_bin + middle + 1)
    return f"CASE WHEN {at_or_below} THEN {lower_half} ELSE {upper_half} END"


def _fine_bin(quantity: Quantity) -> str:
    """Even steps in sign(d) * log(1 + |d| / scale), where d is the distance from the centre."""
    if quantity.split_ranges:
        return _split_bin(quantity)
    if not quantity.scale:
        return "0"
    distance = f"(x - {double_literal(quantity.center)})"
    log_distance = f"(LN({double_literal(quantity.scale)} + ABS{distance}) - {double_literal(np.log(quantity.scale))})"
    return f"FLOOR({_BINS_PER_LOG_UNIT} * SIGN{distance} * {log_distance})"


def _split_bin(quantity: Quantity) -> str:
    """Even steps within each of the ranges to split."""
    cases = []
    for index, (low, high) in enumerate(quantity.split_ranges):
        first_bin = quantity.split_pass * _BIN_NUMBERS_PER_PASS + index * (_PARTS_PER_SPLIT + 1)
        part = f"FLOOR((x - {double_literal(low)}) / {double_literal(high - low)} * {_PARTS_PER_SPLIT})"
        cases.append(f"WHEN {_between(low, high)} THEN {first_bin}e0 + {part}")
    return f"CASE {' '.join(cases)} END"
