"""Aggregate queries over a span of the log. Only groups of rows leave the warehouse."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from driftloop.core.data import values
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import ARRIVED, REPLACED
from driftloop.core.data.windows import Window
from driftloop.warehouse.histogram import HistogramBins, crowded_ranges, without_ranges
from driftloop.warehouse.histogram_sql import ROWS, Quantity, histogram_query
from driftloop.warehouse.prediction_log import PredictionLog

MAX_GROUPS = 250_000  # of one column's levels, which bounds memory
_QUERIES_PER_STATEMENT = 10  # keeps a statement within every warehouse's limit on length
_MAX_SPLIT_PASSES = 8  # each narrows a crowded bin 256 times, so these exhaust a double's digits


class Relation(NamedTuple):
    """SQL for some rows, in the warehouse's dialect, and the alias of each column that the log has."""

    sql: str
    aliases: dict[str, str]


class _LevelQuery(NamedTuple):
    """The query for one group of columns, which was asked for at `position`."""

    position: int
    columns: list[str]
    sql: str


class Aggregates:
    """Counts, level counts and histograms of a span's rows."""

    def __init__(
        self, log: PredictionLog, span: Window, *, row_count: int | None = None, labelled_by: datetime | None = None
    ) -> None:
        """Give `row_count` if it is known, to save a query."""
        self.log, self.span = log, span
        self._row_count, self._labelled_by = row_count, labelled_by

    def labelled_by(self, moment: datetime) -> "Aggregates":
        """Of only the rows that had a label by then, each with the label that stood."""
        return Aggregates(self.log, self.span, labelled_by=moment)

    @property
    def count(self) -> int:
        """The number of rows."""
        if self._row_count is None:
            batch, *_ = self.log.engine.stream(f"SELECT COUNT(*) FROM {self.relation([]).sql} AS scan")
            self._row_count = int(batch[0][0].as_py())
        return self._row_count

    def relation(self, columns: Sequence[str]) -> Relation:
        """The rows that are aggregated, with at least these columns."""
        labels = self.log.monitor.labels
        if self._labelled_by is None or labels is None:
            query = self.log.select(self.span, list(columns))
            return Relation(f"({query.sql})", query.aliases)
        query = self.log.select(self.span, [*columns, labels.column])
        condition = self._has_label(labels.column, query.aliases, self._labelled_by)
        return Relation(f"(SELECT * FROM ({query.sql}) AS logged WHERE {condition})", query.aliases)

    def _has_label(self, label: str, aliases: dict[str, str], moment: datetime) -> str:
        """The condition that a row holds the delivery of its label that stood at that moment."""
        conditions = [f"{aliases[label]} IS NOT NULL" if label in aliases else "1 = 0"]
        if self.log.arrived and ARRIVED in aliases:
            literal = self.log.literal(moment, self.log.arrived)
            conditions.append(f"{aliases[ARRIVED]} <= {literal}")
            if REPLACED in aliases:
                conditions.append(f"({aliases[REPLACED]} IS NULL OR {aliases[REPLACED]} > {literal})")
        return " AND ".join(conditions)

    def level_counts(self, column_groups: Sequence[Sequence[str]], max_groups: int = MAX_GROUPS) -> list[Chunk]:
        """For each group of columns, its commonest combinations of values as weighted rows."""
        by_types: dict[tuple[str, ...], list[_LevelQuery]] = defaultdict(list)  # a union's branches must agree in type
        for position, wanted in enumerate(column_groups):
            relation = self.relation(wanted)
            columns = [name for name in dict.fromkeys(wanted) if name in relation.aliases]
            if columns:
                sql = self._in_dialect(_level_query([relation.aliases[name] for name in columns], max_groups), relation)
                by_types[tuple(map(self._type_name, columns))].append(_LevelQuery(position, columns, sql))
        chunks = [Chunk.empty()] * len(column_groups)
        for queries in by_types.values():
            for query, result in zip(queries, self._run_all([query.sql for query in queries]), strict=True):
                if result is not None:
                    counts = values.numbers(result[0])[0].astype(np.int64)
                    chunks[query.position] = Chunk(result.remove_column(0).rename_columns(query.columns), counts)
        return chunks

    def _type_name(self, column: str) -> str:
        """A column that Driftloop adds counts as a type of its own."""
        location = self.log.locate(column)
        return str(location.type) if location else column

    def histograms(
        self, quantities: Sequence[Quantity], keys: Sequence[str] = (), *, refine: bool = False
    ) -> list[HistogramBins]:
        """A fine histogram of each quantity, by the values of `keys`. With `refine`, ranks can be read from it."""
        keys = [name for name in dict.fromkeys(keys) if self.log.locate(name)]
        results = self._run_histograms(quantities, keys)
        if refine:
            for split_pass in range(1, _MAX_SPLIT_PASSES + 1):
                self._split_crowded_bins(results, quantities, keys, split_pass)
        return [HistogramBins.of(result, keys) for result in results]

    def _split_crowded_bins(
        self, results: list[pa.Table | None], quantities: Sequence[Quantity], keys: list[str], split_pass: int
    ) -> None:
        """Ask again for the bins that hold too many rows, and put the finer ones in their place in `results`."""
        finer_quantities, uncrowded = {}, {}
        for position, result in enumerate(results):
            if result and (ranges := crowded_ranges(result)):
                finer_quantities[position] = replace(quantities[position], split_ranges=ranges, split_pass=split_pass)
                uncrowded[position] = without_ranges(result, ranges)
        finer_results = self._run_histograms(list(finer_quantities.values()), keys)
        for (position, kept), finer in zip(uncrowded.items(), finer_results, strict=True):
            results[position] = values.concat([kept, finer]) if finer else kept

    def _run_histograms(self, quantities: Sequence[Quantity], keys: list[str]) -> list[pa.Table | None]:
        queries = []
        for quantity in quantities:
            relation = self.relation([*quantity.names, *keys])
            inputs = [relation.aliases.get(name, "NULL") for name in quantity.names]
            sql = histogram_query(quantity, inputs, [relation.aliases[name] for name in keys])
            queries.append(self._in_dialect(sql, relation))
        return self._run_all(queries)

    def _in_dialect(self, sql: str, relation: Relation) -> str:
        return self.log.pushdown_engine.transpile(sql, **{ROWS: relation.sql})

    def _run_all(self, queries: list[str]) -> list[pa.Table | None]:
        """Each query's rows, or None if it has none. Several share a statement, as branches of a union.

        That scans no more than one wide query would, since a column store reads only the columns that a branch names.
        """
        tables: list[list[pa.Table]] = [[] for _ in queries]
        branches = [f"SELECT {number} AS part, b.* FROM ({query}) AS b" for number, query in enumerate(queries)]
        for first in range(0, len(branches), _QUERIES_PER_STATEMENT):
            for batch in self.log.engine.stream(" UNION ALL ".join(branches[first : first + _QUERIES_PER_STATEMENT])):
                rows = pa.Table.from_batches([batch]).remove_column(0)
                query_of_row = values.numbers(batch[0])[0]
                for number in np.unique(query_of_row):
                    tables[int(number)].append(rows.filter(pa.array(query_of_row == number)))
        return [values.concat(parts) if parts else None for parts in tables]


def _level_query(keys: list[str], max_groups: int) -> str:
    """Missing values come first, so that the limit never cuts them off."""
    selected = ", ".join(f"{key} AS k{number}" for number, key in enumerate(keys))
    return (
        f"SELECT COUNT(*) AS n, {selected} FROM {ROWS} AS scan GROUP BY {', '.join(keys)} "
        f"ORDER BY CASE WHEN {keys[0]} IS NULL THEN 0 ELSE 1 END, n DESC, k0 LIMIT {max_groups}"
    )
