"""A monitor's prediction log, joined to its features and labels."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Literal

import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.core.data.system_columns import ARRIVED, FIRST, OFFLINE, RAW, REPLACED, TIME
from driftloop.core.data.windows import Window, from_micros
from driftloop.errors import InputError, nearest
from driftloop.warehouse import business, times
from driftloop.warehouse.connect import is_log_file
from driftloop.warehouse.engines.base import Engine, TimeExpression
from driftloop.warehouse.engines.column_store import PushdownEngine
from driftloop.warehouse.joins import LOG_ALIAS, Join, LogRows, join_features, join_offline_features
from driftloop.warehouse.labels import LabelTable, arrival_time
from driftloop.warehouse.masking import mask
from driftloop.warehouse.query import Query
from driftloop.warehouse.table import Table, TableColumn


class PredictionLog:
    """The tables that a monitor reads, seen as one. A query joins only those that hold a column it asks for."""

    def __init__(self, engine: Engine, monitor: Monitor) -> None:
        source = monitor.source
        self.engine = engine
        self.monitor = monitor
        self._zone = monitor.calendar.zone
        self._log_table = Table.at(engine, monitor, source)
        self._feature_tables = [self._table_beside_log(name) for name in source.join]
        self.offline: Table | None = None  # the features as they were computed for training
        if monitor.skew and monitor.skew.offline:
            self.offline = Table.at(engine, monitor, monitor.skew.offline)

        self._computed_columns: dict[str, str] = {}
        if monitor.business:
            self._log_table = business.with_numeric_inputs(monitor.business, self._log_table)
            self._computed_columns = business.computed_columns(monitor.business, self._log_table)

        time_column = self._log_table.require(source.timestamp, "source.timestamp")
        self.time = self._log_table.parse_time(LOG_ALIAS, time_column, source.timestamp_format)

        self._labels: LabelTable | None = None
        self.arrived: TimeExpression | None = None  # when each label arrived, if that is logged
        if monitor.labels and monitor.labels.given:
            label_table = Table.at(engine, monitor, monitor.labels)
            self._labels = LabelTable(label_table, monitor.labels, source.timestamp_format)
            self.arrived = self._labels.arrived
        elif monitor.labels:
            self.arrived = arrival_time(self._log_table, LOG_ALIAS, monitor.labels, source.timestamp_format)

    @property
    def tables(self) -> list[Table]:
        """The tables that may hold features: the log's own, then those of `source.join`."""
        return [self._log_table, *self._feature_tables]

    @property
    def business_columns(self) -> list[str]:
        """The columns that the business metric and its control group are computed from."""
        if self.monitor.business is None:
            return []
        return business.columns_used(self.monitor.business, self._log_table)

    @property
    def pushdown_engine(self) -> PushdownEngine:
        """The engine of a log that `pushes_down`."""
        assert isinstance(self.engine, PushdownEngine)
        return self.engine

    @property
    def pushes_down(self) -> bool:
        """Whether large windows are aggregated in the warehouse, and not streamed."""
        requested = self.monitor.source.pushdown
        if isinstance(self.engine, PushdownEngine):
            return self.engine.pushes_down_by_default if requested is None else requested
        if requested:
            raise InputError("source.pushdown is for column stores, and this warehouse is faster streamed; remove it")
        return False

    @cached_property
    def sensitive(self) -> list[str]:
        """The names of the sensitive columns, in every spelling that the monitor or the log uses."""
        columns = {self._require_sensitive(name) for name in self.monitor.sensitive}
        monitor_names = [*(self.monitor.features or ()), *self.monitor.categorical, *self.monitor.sensitive]
        names = {name for name in monitor_names if self.locate(name) in columns}
        return list(names | {column.name for column in columns})

    def locate(self, name: str) -> TableColumn | None:
        """The column that a name in the monitor refers to, in the first table that has it."""
        tables = [self._labels.table] if self._labels and name == self._labels.name else self.tables
        for table in tables:
            if column := table.find(name):
                return TableColumn(table, column)
        return None

    def is_numeric(self, name: str) -> bool:
        """Whether the warehouse holds this column as numbers."""
        if name.startswith(OFFLINE) and self.offline and (offline := self.offline.find(name.removeprefix(OFFLINE))):
            return TableColumn(self.offline, offline).is_numeric
        if column := self.locate(name):
            return column.is_numeric
        return name == OFFLINE or name in self._computed_columns

    def first_time(self) -> datetime | None:
        """The time of the earliest prediction, or None if the log is empty."""
        return self._aggregate_time("MIN")

    def last_time(self) -> datetime | None:
        """The time of the latest prediction, or None if the log is empty."""
        return self._aggregate_time("MAX")

    def literal(self, moment: datetime, like: TimeExpression) -> str:
        """SQL for a moment that can be compared with `like`: as wall time, if that has no zone."""
        return self.engine.time_literal(moment if like.has_zone else times.to_wall_time(moment, self._zone))

    def scan(self, span: Window, names: list[str]) -> Iterator[pa.Table]:
        """Stream the rows that `select` gives, in any order."""
        return self.read(self.select(span, names))

    def select(self, span: Window, names: list[str]) -> Query:
        """A query for the span's rows, with those of `names` that exist.

        It always has the column TIME, and with the label come its arrival times (see `core.data.system_columns`).
        """
        # Plain comparisons on the bare column, so that indexes and partitions apply.
        start, end = self.literal(span.start, self.time), self.literal(span.end, self.time)
        in_span = f"{self.time.sql} >= {start} AND {self.time.sql} < {end}"
        log_rows = LogRows(self._log_table, self.monitor.source, in_span)
        columns = self._columns_by_table(names)

        values = {TIME: self.engine.select_time(self.time)}
        for name, column in columns[self._log_table].items():
            values[name] = self._log_table.select_value(LOG_ALIAS, column)
        from_clause = [f"{self._log_table.sql} AS {LOG_ALIAS}"]

        def add(join: Join) -> None:
            from_clause.append(join.clause)
            values.update(join.values)

        for number, table in enumerate(self._feature_tables):
            if columns[table]:
                add(join_features(log_rows, table, f"j{number}", columns[table]))
        values |= {name: sql for name, sql in self._computed_columns.items() if name in names}
        if self.offline and OFFLINE in names:
            add(join_offline_features(log_rows, self.offline, names))
        if self._labels and columns[self._labels.table]:
            add(self._labels.join(log_rows))
        else:
            values |= self._arrival_in_log(values)
        return Query.select(values, f"{' '.join(from_clause)} WHERE {in_span}")

    def read(self, query: Query) -> Iterator[pa.Table]:
        """Run a query on the log. Sensitive columns are masked, and times become microseconds since 1970 in UTC."""
        masked = [*self.sensitive, *(OFFLINE + name for name in self.sensitive)]
        times_by_column = {TIME: self.time, ARRIVED: self.arrived, REPLACED: self.arrived, FIRST: self.arrived}
        for table in query.run(self.engine):
            table = mask(table, masked)
            for name, time in times_by_column.items():
                if time and name in query.columns:
                    micros = times.to_micros(table[name], self._zone, has_zone=time.has_zone)
                    table = table.set_column(query.columns.index(name), name, micros)
            yield table

    def _table_beside_log(self, name: str) -> Table:
        """An entry of `source.join`, which is a file if the log is one, and otherwise a table."""
        location = LocationConfig(path=name) if is_log_file(self.monitor.source) else LocationConfig(table=name)
        return Table.at(self.engine, self.monitor, location)

    def _require_sensitive(self, name: str) -> TableColumn:
        if column := self.locate(name):
            return column
        available = [column_name for table in self.tables for column_name in table.names]
        raise InputError(f"sensitive names {name!r}, but the logs have no such column. {nearest(name, available)}")

    def _columns_by_table(self, names: list[str]) -> defaultdict[Table, dict[str, str]]:
        """For each table, those of `names` that it holds, each with the table's own spelling."""
        columns: defaultdict[Table, dict[str, str]] = defaultdict(dict)
        for name in names:
            if column := self.locate(name.removeprefix(RAW)):
                columns[column.table][name] = column.name
        return columns

    def _arrival_in_log(self, selected: dict[str, str]) -> dict[str, str]:
        """The column ARRIVED, if a label in the log itself is among the selected columns."""
        if self.arrived and self.monitor.labels and self.monitor.labels.column in selected:
            return {ARRIVED: self.arrived.sql}
        return {}

    def _aggregate_time(self, function: Literal["MIN", "MAX"]) -> datetime | None:
        sql = f"SELECT {function}({self.engine.select_time(self.time)}) FROM {self._log_table.sql} AS {LOG_ALIAS}"
        result, *_ = Query(sql, [TIME]).run(self.engine)
        micros = times.to_micros(result[TIME], self._zone, has_zone=self.time.has_zone)[0].as_py()
        return None if micros is None else from_micros(micros)
