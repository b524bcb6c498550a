"""Aggregate SQL over a span of the log. Only groups, and a bounded sample, leave the warehouse."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.arrays import Floats
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import ARRIVED, REPLACED, TIME
from driftloop.core.data.windows import Window
from driftloop.warehouse.dialects import HASHES, row_hash, transpile
from driftloop.warehouse.histogram import HistogramBins
from driftloop.warehouse.prediction_log import PredictionLog

_BRANCHES = 10  # in one statement
_FINE = 800  # cells for each unit of log distance from the centre
_HEAVY = 1 / 400  # a cell of several values with over this share of the rows is split
_PARTS, _PASSES = 256, 8
_HASHED_COLUMNS = 16
_LARGEST = 1.7976931348623157e308
_HASH = "__driftloop_hash"


@dataclass(frozen=True)
class Quantity:
    """A number for each row. In `formula`, {0}, {1} and so on are the columns `names`."""

    names: Sequence[str]
    formula: str = "{0}"
    edges: Floats = field(default_factory=lambda: np.empty(0))  # no cell has values on both sides of one
    centre: float = 0.0
    scale: float = 0.0  # cells are narrowest within this of the centre; at 0 there is one for each bin
    probability: bool = False  # also narrow towards 0 and 1, where log loss is steep
    spans: Sequence[tuple[float, float]] = ()  # only values in these, each split evenly
    step: int = 0  # how many splits came before, which keeps their cells' numbers apart


def finite(sql: str) -> str:
    """Whether NaN sorts last or compares false, it fails this."""
    return f"({sql} >= {_number(-_LARGEST)} AND {sql} <= {_number(_LARGEST)})"


def _number(value: float) -> str:
    """With an exponent, so that it is read as a double."""
    return f"({np.format_float_scientific(np.clip(value, -_LARGEST, _LARGEST), trim='0')})"


def _bin(edges: Floats, first: int = 0) -> str:
    if not len(edges):
        return str(first)
    middle = len(edges) // 2
    # Not every dialect reads the denormal number just below zero.
    below = "x < 0" if -1e-300 < edges[middle] < 0 else f"x <= {_number(edges[middle])}"
    return (
        f"CASE WHEN {below} THEN {_bin(edges[:middle], first)} ELSE {_bin(edges[middle + 1 :], first + middle + 1)} END"
    )


def _fine(quantity: Quantity) -> str:
    if quantity.spans:
        parts = (
            f"WHEN x >= {_number(low)} AND x <= {_number(high)} "
            f"THEN {quantity.step * 10**9 + index * (_PARTS + 1)}e0 + FLOOR((x - {_number(low)}) / "
            f"{_number(high - low)} * {_PARTS})"
            for index, (low, high) in enumerate(quantity.spans)
        )
        return f"CASE {' '.join(parts)} END"
    if not quantity.scale:
        return "0"
    distance, scale = f"(x - {_number(quantity.centre)})", quantity.scale
    return f"FLOOR({_FINE} * SIGN{distance} * (LN({_number(scale)} + ABS{distance}) - {_number(np.log(scale))}))"


class Aggregates:
    def __init__(self, log: PredictionLog, span: Window, labelled_by: datetime | None = None) -> None:
        """With `labelled_by`, only rows that had a label by then count, each with the one that stood."""
        self.log, self._span, self._labelled_by, self._dialect = log, span, labelled_by, log.engine.dialect

    def _rows(self, names: Sequence[str]) -> tuple[str, dict[str, str]]:
        """A relation in the warehouse's dialect, and each column's alias in it."""
        label = [self.log.monitor.labels.column] if self._labelled_by and self.log.monitor.labels else []
        sql, columns = self.log.select(self._span, [*names, *label])
        alias = {name: f"c{index}" for index, name in enumerate(columns)}
        conditions = [f"{alias[name]} IS NOT NULL" if name in alias else "1 = 0" for name in label]
        if self._labelled_by and self.log.arrived and ARRIVED in alias:
            moment = self.log.literal(self._labelled_by, self.log.arrived)
            conditions.append(f"{alias[ARRIVED]} <= {moment}")
            conditions += [f"({alias[REPLACED]} IS NULL OR {alias[REPLACED]} > {moment})"] if REPLACED in alias else []
        return (f"(SELECT * FROM ({sql}) AS logged WHERE {' AND '.join(conditions)})" if label else f"({sql})"), alias

    def _union(self, branches: list[str]) -> list[pa.Table | None]:
        """Each branch's rows. A column store reads only the columns that a branch names."""
        found = defaultdict(list)
        for first in range(0, len(branches), _BRANCHES):
            numbered = enumerate(branches[first : first + _BRANCHES], first)
            sql = " UNION ALL ".join(f"SELECT {index} AS part, b.* FROM ({branch}) AS b" for index, branch in numbered)
            for batch in self.log.engine.stream(sql):
                table, parts = pa.Table.from_batches([batch]), values.numbers(batch[0])[0]
                for index in np.unique(parts):
                    found[int(index)].append(table.filter(pa.array(parts == index)).remove_column(0))
        return [values.concat(found[index]) if found[index] else None for index in range(len(branches))]

    @cached_property
    def count(self) -> int:
        batch, *_ = self.log.engine.stream(f"SELECT COUNT(*) FROM {self._rows([])[0]} AS scan")
        return int(batch[0][0].as_py())

    def levels(self, groups: Sequence[Sequence[str]], most: int = 250_000) -> list[Chunk]:
        """For each group of columns, the commonest combinations of values as weighted rows; missing values first."""
        alike, found = defaultdict(list), [Chunk.empty()] * len(groups)
        for index, names in enumerate(groups):
            relation, alias = self._rows(names)
            if not (names := [name for name in dict.fromkeys(names) if name in alias]):
                continue
            keys = ", ".join(alias[name] for name in names)
            selected = ", ".join(f"{alias[name]} AS k{number}" for number, name in enumerate(names))
            sql = (
                f"SELECT COUNT(*) AS n, {selected} FROM dl_rows AS scan GROUP BY {keys} "
                f"ORDER BY CASE WHEN {alias[names[0]]} IS NULL THEN 0 ELSE 1 END, n DESC, k0 LIMIT {most}"
            )
            # The branches of a union must agree in their types.
            types = tuple(str(p[0].field(p[1]).type) if (p := self.log.locate(name)) else name for name in names)
            alike[types].append((index, names, transpile(self._dialect, sql, dl_rows=relation)))
        for branches in alike.values():
            for (index, names, _), table in zip(branches, self._union([b[2] for b in branches]), strict=True):
                if table is not None:
                    weights = values.numbers(table[0])[0].astype(np.int64)
                    found[index] = Chunk(table.remove_column(0).rename_columns(names), weights)
        return found

    def cells(
        self, quantities: Sequence[Quantity], keys: Sequence[str] = (), *, split: bool = False
    ) -> list[HistogramBins]:
        """`split` asks again for cells that hold too many rows for ranks to be read from them."""
        keys = [name for name in dict.fromkeys(keys) if self.log.locate(name)]
        tables = self._union([self._cells_sql(quantity, keys) for quantity in quantities])
        for step in range(1, 1 + _PASSES * split):
            heavy = {index: spans for index, table in enumerate(tables) if table and (spans := _heavy(table))}
            finer_ones = [replace(quantities[index], spans=spans, step=step) for index, spans in heavy.items()]
            again = self._union([self._cells_sql(quantity, keys) for quantity in finer_ones])
            for (index, spans), finer in zip(heavy.items(), again, strict=True):
                low = values.numbers(tables[index][4])[0][:, None]  # type: ignore[index]
                inside = ((low >= np.array(spans)[:, 0]) & (low <= np.array(spans)[:, 1])).any(1)
                tables[index] = values.concat([tables[index].filter(pa.array(~inside)), *filter(None, [finer])])  # type: ignore[union-attr]
        return [_cells(table, keys) for table in tables]

    def _cells_sql(self, quantity: Quantity, keys: list[str]) -> str:
        relation, alias = self._rows([*quantity.names, *keys])
        numbers = [f"CAST({alias.get(name, 'NULL')} AS DOUBLE)" for name in quantity.names]
        named = "".join(f", {alias[name]} AS k{index}" for index, name in enumerate(keys))
        listed = "".join(f", k{index}" for index in range(len(keys)))
        steep = "CASE WHEN x > 0 AND x < 1 THEN FLOOR(200 * LN(x * (1 - x))) END" if quantity.probability else "0"
        within = " OR ".join(f"(x >= {_number(low)} AND x <= {_number(high)})" for low, high in quantity.spans)
        sql = f"""
            SELECT bin, fine, COUNT(*) AS n, AVG(v) AS mean, MIN(v) AS low, MAX(v) AS high,
                   VAR_POP(CASE WHEN ABS(v) < {_number(1e140)} THEN v END) AS spread {listed}
            FROM (
                SELECT CASE WHEN {finite("x")} THEN {_bin(np.unique(quantity.edges))} ELSE -1 END AS bin,
                       CASE WHEN {finite("x")} THEN CAST({_fine(quantity)} AS DOUBLE) ELSE x END AS fine,
                       CASE WHEN {finite("x")} THEN x END AS v, {steep} AS steep {listed}
                FROM (SELECT CAST({quantity.formula.format(*numbers)} AS DOUBLE) AS x {named} FROM dl_rows AS scan) AS q
                WHERE {within or "1 = 1"}
            ) AS marked GROUP BY bin, fine, steep {listed}"""
        return transpile(self._dialect, sql, dl_rows=relation)

    def sample(self, names: Sequence[str], rows: int) -> pa.Table | None:
        """About that many rows, the same ones each time; or None if too many are identical to be told apart."""
        monitor, main = self.log.monitor, self.log.tables[0]
        changing = (
            [main.find(n) for n in (monitor.labels.column, monitor.labels.arrived_at) if n] if monitor.labels else []
        )
        steady = [name for name in main.names if name not in changing and _hashable(main.field(name).type)]
        hashed = list(dict.fromkeys([TIME, *filter(None, [monitor.source.id]), *steady[:_HASHED_COLUMNS]]))
        relation, alias = self._rows([*names, *hashed])
        kept = [name for name in alias if name in names or name.startswith("__driftloop_")]
        key, share = (
            row_hash(self._dialect, [alias[name] for name in hashed if name in alias]),
            rows / max(self.count, rows),
        )
        selected = ", ".join(alias[name] for name in kept)
        sql = f"SELECT {selected}, {key} AS h FROM {relation} AS scan WHERE {key} < {int(share * HASHES)}"
        tables = [table for table in self.log.read(f"{sql} LIMIT {10 * rows}", [*kept, _HASH]) if len(table)]
        if not tables:
            return None
        table = values.concat(tables).sort_by([(TIME, "ascending"), (_HASH, "ascending")])
        repeats = np.unique(values.numbers(table[_HASH])[0][Arrivals.of(Chunk(table)).original], return_counts=True)[1]
        fair = share == 1 or (abs(repeats.sum() / rows - 1) < 0.05 + 6 / rows**0.5 and repeats @ repeats < 1.5 * rows)
        return table.drop_columns(_HASH) if fair and len(table) < 10 * rows else None


def _hashable(kind: pa.DataType) -> bool:
    """Redshift cannot make text of a boolean."""
    return values.is_scalar(kind) and not pa.types.is_boolean(kind)


def _heavy(table: pa.Table) -> list[tuple[float, float]]:
    """Cells that differ only in their keys count as one."""
    columns = {
        name: values.numbers(table[index])[0] for index, name in enumerate(("bin", "fine", "n", "mean", "low", "high"))
    }
    known = pa.table(columns).filter(pa.array(columns["bin"] >= 0))
    whole = known.group_by(["bin", "fine"]).aggregate([("n", "sum"), ("low", "min"), ("high", "max")])
    rows, low, high = (whole[name].to_numpy() for name in ("n_sum", "low_min", "high_max"))
    heavy = (low < high) & (rows > _HEAVY * rows.sum())
    return sorted(zip(low[heavy].tolist(), high[heavy].tolist(), strict=True))


def _cells(table: pa.Table | None, keys: list[str]) -> HistogramBins:
    if table is None:
        return HistogramBins(pa.table({}), np.empty(0, np.int64), *np.empty((4, 0)))
    bins, fine, rows, mean, low, high, variance = (values.numbers(table[index])[0] for index in range(7))
    low, high = np.where(bins < 0, fine, low), np.where(bins < 0, fine, high)
    mean, variance = (
        np.where(low < high, np.clip(mean, low, high), low),
        np.where(low < high, np.nan_to_num(variance), 0),
    )
    named = table.select(range(7, table.num_columns)).rename_columns(keys)
    return HistogramBins(named, rows.astype(np.int64), low, high, mean, variance)
