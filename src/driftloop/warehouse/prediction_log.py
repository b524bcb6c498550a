"""A monitor's prediction log, joined to its features and labels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Literal

import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.core.data.system_columns import ARRIVED, BUSINESS, CONTROL, DELIVERY, FIRST, OFFLINE, RAW, REPLACED, TIME
from driftloop.core.data.windows import Window, from_micros
from driftloop.errors import InputError, nearest
from driftloop.warehouse import times
from driftloop.warehouse.connect import is_log_file
from driftloop.warehouse.engines.base import Engine, Stamp
from driftloop.warehouse.masking import mask
from driftloop.warehouse.table import Table


class PredictionLog:
    def __init__(self, engine: Engine, monitor: Monitor) -> None:
        source, labels = monitor.source, monitor.labels
        self.engine, self.monitor, self._zone = engine, monitor, monitor.calendar.zone
        self._main = Table.at(engine, monitor, source)
        kind = "path" if is_log_file(source) else "table"
        self._joined = [Table.at(engine, monitor, LocationConfig.model_validate({kind: name})) for name in source.join]
        self._labels = Table.at(engine, monitor, labels) if labels and labels.given else None
        offline = monitor.skew and monitor.skew.offline
        self.offline = Table.at(engine, monitor, offline) if offline else None
        self._computed = self._business()
        self.time = self._main.stamp(
            "s", _require(self._main, source.timestamp, "source.timestamp"), source.timestamp_format
        )
        self.arrived: Stamp | None = None
        if labels:
            holder, alias = (self._labels, "l") if self._labels else (self._main, "s")
            if self._labels:
                _require(holder, labels.column, "labels.column")
            if labels.arrived_at:
                column = _require(holder, labels.arrived_at, "labels.arrived_at")
                arrived = holder.stamp(alias, column, source.timestamp_format)
                self.arrived = Stamp(engine.time(arrived), arrived.zoned)

    def _business(self) -> dict[str, str]:
        """The user's own SQL, on the log's columns."""
        business = self.monitor.business
        if business is None:
            return {}
        if column := self._main.find(business.metric):
            computed = {
                BUSINESS: self.engine.number(f"s.{self.engine.quote(column)}", self._main.field(column)) or "NULL"
            }
        else:
            self._main = self._main.with_numbers(self.in_business_sql)
            computed = {BUSINESS: self.engine.double(f"(\n{business.metric}\n)")}
        return computed | (
            {CONTROL: f"CASE WHEN (\n{business.control}\n) THEN 1 ELSE 0 END"} if business.control else {}
        )

    @property
    def in_business_sql(self) -> list[str]:
        business = self.monitor.business
        text = re.sub("'[^']*'", "", f"{business.metric} {business.control or ''}") if business else ""
        return (
            [name for name in self._main.names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE)]
            if text
            else []
        )

    @property
    def pushes_down(self) -> bool:
        asked = self.monitor.source.pushdown
        if asked and not self.engine.dialect:
            raise InputError("source.pushdown is for column stores, and this warehouse is faster streamed; remove it")
        return self.engine.pushes_down if asked is None else asked

    def is_numeric(self, name: str) -> bool:
        """Does the warehouse itself hold it as numbers?"""
        if name.startswith(OFFLINE) and self.offline and (column := self.offline.find(name.removeprefix(OFFLINE))):
            return self.engine.is_numeric(self.offline.field(column))
        place = self.locate(name)
        return self.engine.is_numeric(place[0].field(place[1])) if place else name in (*self._computed, OFFLINE)

    @property
    def tables(self) -> list[Table]:
        """Those that may hold features."""
        return [self._main, *self._joined]

    def locate(self, name: str) -> tuple[Table, str] | None:
        labels = self.monitor.labels
        tables = [self._labels] if self._labels and labels and name == labels.column else self.tables
        return next(((table, column) for table in tables if (column := table.find(name))), None)

    @cached_property
    def sensitive(self) -> list[str]:
        """Under the monitor's spelling and the log's."""
        for name in self.monitor.sensitive:
            if self.locate(name) is None:
                available = [column for table in self.tables for column in table.names]
                raise InputError(
                    f"sensitive names {name!r}, but the logs have no such column. {nearest(name, available)}"
                )
        spelt = [*(self.monitor.features or ()), *self.monitor.categorical, *self.monitor.sensitive]
        places = {self.locate(name) for name in self.monitor.sensitive}
        return list(
            {*(name for name in spelt if self.locate(name) in places), *(place[1] for place in places if place)}
        )

    def scan(self, span: Window, names: list[str]) -> Iterator[pa.Table]:
        """The span's rows in any order, with the columns that `core.labels.arrivals` names, less any that is absent."""
        return self.read(*self.select(span, names))

    def read(self, sql: str, columns: list[str]) -> Iterator[pa.Table]:
        hidden = [*self.sensitive, *(OFFLINE + name for name in self.sensitive)]
        for batch in self.engine.stream(sql):
            table = mask(pa.Table.from_batches([batch]).rename_columns(columns), hidden)
            for name in (TIME, ARRIVED, REPLACED, FIRST):
                if name in columns:
                    zoned = self.time.zoned if name == TIME else bool(self.arrived and self.arrived.zoned)
                    table = table.set_column(columns.index(name), name, times.to_micros(table[name], zoned, self._zone))
            yield table

    def edge(self, which: Literal["MIN", "MAX"] = "MIN") -> datetime | None:
        """The first or last time in the log."""
        batch, *_ = self.engine.stream(f"SELECT {which}({self.engine.time(self.time)}) FROM {self._main.sql} AS s")
        first = times.to_micros(pa.chunked_array([batch.column(0)]), self.time.zoned, self._zone)[0].as_py()
        return None if first is None else from_micros(first)

    def literal(self, moment: datetime, like: Stamp) -> str:
        return self.engine.literal(moment if like.zoned else times.wall(moment, self._zone))

    def select(self, span: Window, names: list[str]) -> tuple[str, list[str]]:
        # Plain comparisons on the bare column, so that indexes and partitions apply.
        start, end = (self.literal(moment, self.time) for moment in span)
        within = f"{self.time.sql} >= {start} AND {self.time.sql} < {end}"
        wanted: dict[Table, dict[str, str]] = defaultdict(dict)
        for name in dict.fromkeys(names):
            if place := self.locate(name.removeprefix(RAW)):
                wanted[place[0]][name] = place[1]
        values = {TIME: self.engine.time(self.time)}
        values |= {name: self._main.value("s", column) for name, column in wanted[self._main].items()}
        joins = ""
        for number, table in enumerate(self._joined):
            if wanted[table]:
                joins += self._join_features(table, f"j{number}", wanted[table], within, values)
        values |= {name: sql for name, sql in self._computed.items() if name in names}
        if self.offline and OFFLINE in names:
            kept = {name: self.offline.find(name.removeprefix(OFFLINE)) for name in names if name.startswith(OFFLINE)}
            joins += self._join_features(self.offline, "o", {name: c for name, c in kept.items() if c}, within, values)
            values[OFFLINE] = "CASE WHEN o.dl_k IS NULL THEN 0 ELSE 1 END"
        labels = self.monitor.labels
        if self._labels and wanted[self._labels]:
            joins += self._join_labels(self._labels, wanted[self._labels], within, values)
        elif self.arrived and labels and labels.column in values:
            values[ARRIVED] = self.arrived.sql
        selected = ", ".join(f"{sql} AS c{index}" for index, sql in enumerate(values.values()))
        return f"SELECT {selected} FROM {self._main.sql} AS s{joins} WHERE {within}", list(values)

    def _keys(self, table: Table, alias: str, name: str, within: str) -> tuple[str, str, str]:
        """The log's id, the other table's, and a filter that keeps only the other table's rows that can match."""
        ours, theirs = _require(self._main, self.monitor.source.id or "", "source.id"), _require(table, name, "the id")
        left, right = f"s.{self.engine.quote(ours)}", f"{alias}.{self.engine.quote(theirs)}"
        fields = self._main.field(ours), table.field(theirs)
        if fields[0].type != fields[1].type and not all(map(self.engine.is_numeric, fields)):
            left, right = self.engine.text(left), self.engine.text(right)
        return left, right, f"{right} IN (SELECT {left} FROM {self._main.sql} AS s WHERE {within})"

    def _join_features(
        self, table: Table, alias: str, wanted: dict[str, str], within: str, values: dict[str, str]
    ) -> str:
        """A repeated id must not multiply the log's rows, so one of its rows is taken: the latest, if that is known."""
        left, right, matches = self._keys(table, "f", self.monitor.source.id or "", within)
        columns = [table.value("f", column) for column in wanted.values()]
        values |= {name: f"{alias}.dl_v{index}" for index, name in enumerate(wanted)}
        time = table.find(self.monitor.source.timestamp)
        order = f"f.{self.engine.quote(time)} DESC" if time else ", ".join(columns[:8])
        return (
            f" LEFT JOIN (SELECT {right} AS dl_k, {', '.join(f'{sql} AS dl_v{i}' for i, sql in enumerate(columns))}, "
            f"ROW_NUMBER() OVER (PARTITION BY {right} ORDER BY {order}) AS dl_n FROM {table.sql} AS f WHERE {matches}) "
            f"AS {alias} ON {alias}.dl_k = {left} AND {alias}.dl_n = 1"
        )

    def _join_labels(self, table: Table, wanted: dict[str, str], within: str, values: dict[str, str]) -> str:
        """With arrival times, every delivery of a label is kept, so that the past can be told as it was known."""
        labels = self.monitor.labels
        assert labels is not None
        left, right, matches = self._keys(table, "l", labels.id or self.monitor.source.id or "", within)
        label, arrived = table.value("l", wanted[labels.column]), self.arrived.sql if self.arrived else None
        order = f"PARTITION BY {right} ORDER BY {arrived + ', ' if arrived else ''}{label}"
        inner = [f"{right} AS dl_k", f"{label} AS dl_v", f"ROW_NUMBER() OVER ({order}) AS dl_n"]
        values[labels.column] = "y.dl_v"
        if arrived:
            inner += [
                f"{arrived} AS dl_a",
                f"LEAD({arrived}) OVER ({order}) AS dl_r",
                f"FIRST_VALUE({arrived}) OVER ({order}) AS dl_f",
            ]
            values |= {ARRIVED: "y.dl_a", REPLACED: "y.dl_r", FIRST: "y.dl_f", DELIVERY: "y.dl_n"}
        known = f"{label} IS NOT NULL" + (f" AND {arrived} IS NOT NULL" if arrived else "")
        return (
            f" LEFT JOIN (SELECT {', '.join(inner)} FROM {table.sql} AS l WHERE {known} AND {matches}) AS y "
            f"ON y.dl_k = {left}" + ("" if arrived else " AND y.dl_n = 1")
        )


def _require(table: Table, name: str, key: str) -> str:
    if column := table.find(name):
        return column
    raise InputError(f"{key} is {name!r}, but {table.title} has no such column. {nearest(name, table.names)}")
