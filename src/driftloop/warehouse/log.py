"""A monitor's prediction log, joined to its features and labels."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.monitor import Location
from driftloop.core.labels.arrivals import ARRIVED, DELIVERY, FIRST, REPLACED, TIME
from driftloop.core.windows import Window, from_micros
from driftloop.errors import InputError, nearest
from driftloop.warehouse import clock
from driftloop.warehouse.connect import is_log_file
from driftloop.warehouse.engine import Engine, Stamp
from driftloop.warehouse.table import Table


class Census(NamedTuple):
    """Cheap digests of a window. When one changes, so has what was measured."""

    rows: str = ""
    labels: str = ""


class Log:
    def __init__(self, engine: Engine, monitor: Monitor) -> None:
        source, labels = monitor.source, monitor.labels
        self._engine, self._monitor, self._zone = engine, monitor, monitor.calendar.zone
        self._main = Table.at(engine, monitor, source)
        kind = "path" if is_log_file(source) else "table"
        self._joined = [Table.at(engine, monitor, Location.model_validate({kind: name})) for name in source.join]
        self._labels = Table.at(engine, monitor, labels) if labels and labels.given else None
        self._time = self._main.stamp(
            "s", _require(self._main, source.timestamp, "source.timestamp"), source.timestamp_format
        )
        self._arrived: Stamp | None = None
        if labels:
            holder, alias = (self._labels, "l") if self._labels else (self._main, "s")
            if self._labels:
                _require(holder, labels.column, "labels.column")
            if labels.arrived_at:
                column = _require(holder, labels.arrived_at, "labels.arrived_at")
                self._arrived = holder.stamp(alias, column, source.timestamp_format)

    @property
    def tables(self) -> list[Table]:
        """Those that may hold features."""
        return [self._main, *self._joined]

    def locate(self, name: str) -> tuple[Table, str] | None:
        labels = self._monitor.labels
        tables = [self._labels] if self._labels and labels and name == labels.column else self.tables
        return next(((table, column) for table in tables if (column := table.find(name))), None)

    def scan(self, span: Window, names: list[str]) -> Iterator[pa.Table]:
        """The span's rows in any order, with the columns that `core.labels.arrivals` names. Absent ones are left out."""
        sql, columns = self._select(span, names)
        for batch in self._engine.stream(sql):
            table = pa.Table.from_batches([batch]).rename_columns(columns)
            for name in (TIME, ARRIVED, REPLACED, FIRST):
                if name in columns:
                    zoned = self._time.zoned if name == TIME else bool(self._arrived and self._arrived.zoned)
                    table = table.set_column(columns.index(name), name, clock.to_micros(table[name], zoned, self._zone))
            yield table

    def first_time(self) -> datetime | None:
        batch = next(iter(list(self._engine.stream(f"SELECT MIN({self._time.sql}) FROM {self._main.sql} AS s"))))
        first = clock.to_micros(pa.chunked_array([batch.column(0)]), self._time.zoned, self._zone)[0].as_py()
        return None if first is None else from_micros(first)

    def census(self, windows: list[Window], now: datetime, witnesses: list[str]) -> list[Census]:
        """One aggregate query over adjacent windows. `witnesses` are columns whose counts and sums go into it."""
        label = self._monitor.labels.column if self._monitor.labels else None
        sql, columns = self._select(Window(windows[0].start, windows[-1].end), [*witnesses, *filter(None, [label])])
        alias = {name: f"c{index}" for index, name in enumerate(columns)}
        once = f"COALESCE({alias[DELIVERY]}, 1) = 1" if DELIVERY in alias else "1 = 1"
        of_rows = [f"COUNT(CASE WHEN {once} THEN 1 END)"]
        for name in (name for name in witnesses if name in alias):
            number = self._number(name, alias[name])
            of_rows.append(f"{'SUM' if number else 'COUNT'}(CASE WHEN {once} THEN {number or alias[name]} END)")
        of_labels, group = [], "NULL"
        if label in alias:
            known = f"{alias[ARRIVED]} <= {self._literal(now, self._arrived)}" if self._arrived else "1 = 1"
            of_labels = [f"COUNT(CASE WHEN {known} THEN {alias[label]} END)"]
            model = self._monitor.model
            if model and model.task != "regression":
                group = f"CASE WHEN {known} THEN {alias[label]} END"
            elif number := self._number(label, alias[label]):
                of_labels.append(f"SUM(CASE WHEN {known} THEN {number} END)")
        bucket = self._bucket(alias[TIME], [window.start for window in windows], 0, len(windows))
        keys = "w, g" if group != "NULL" else "w"
        query = (
            f"SELECT w, {'g' if group != 'NULL' else 'NULL AS g'}, {', '.join(of_rows + of_labels)} "
            f"FROM (SELECT {bucket} AS w, {group} AS g, scan.* FROM ({sql}) AS scan) AS marked GROUP BY {keys}"
        )
        rows: dict[int, list[float]] = defaultdict(lambda: [0.0] * len(of_rows))
        labels = defaultdict(list)
        for batch in self._engine.stream(query):
            for index, value, *totals in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                rows[index] = [sum_ + float(total or 0) for sum_, total in zip(rows[index], totals, strict=False)]
                if of_labels and totals[len(of_rows)]:
                    labels[index].append(f"{value}:{_digest(totals[len(of_rows) :])}")
        return [Census(_digest(rows[index]), ";".join(sorted(labels[index]))) for index in range(len(windows))]

    def _number(self, name: str, sql: str) -> str | None:
        table, column = self.locate(name) or (self._main, "")
        return self._engine.number(sql, table.field(column))

    def _bucket(self, sql: str, starts: list[datetime], low: int, high: int) -> str:
        """A binary search, since CASE is the one way to bucket times that every database shares."""
        if high - low == 1:
            return str(low)
        middle = (low + high) // 2
        earlier, later = self._bucket(sql, starts, low, middle), self._bucket(sql, starts, middle, high)
        return f"CASE WHEN {sql} < {self._literal(starts[middle], self._time)} THEN {earlier} ELSE {later} END"

    def _literal(self, moment: datetime, like: Stamp) -> str:
        return self._engine.literal(moment if like.zoned else clock.wall(moment, self._zone))

    def _select(self, span: Window, names: list[str]) -> tuple[str, list[str]]:
        # Plain comparisons on the bare column, so that indexes and partitions apply.
        start, end = (self._literal(moment, self._time) for moment in span)
        within = f"{self._time.sql} >= {start} AND {self._time.sql} < {end}"
        wanted: dict[Table, dict[str, str]] = defaultdict(dict)
        for name in dict.fromkeys(names):
            if place := self.locate(name):
                wanted[place[0]][name] = place[1]
        values = {TIME: self._time.sql} | {name: self._main.value("s", c) for name, c in wanted[self._main].items()}
        joins = ""
        for number, table in enumerate(self._joined):
            if wanted[table]:
                joins += self._join_features(table, f"j{number}", wanted[table], within, values)
        labels = self._monitor.labels
        if self._labels and wanted[self._labels]:
            joins += self._join_labels(self._labels, wanted[self._labels], within, values)
        elif self._arrived and labels and labels.column in values:
            values[ARRIVED] = self._arrived.sql
        selected = ", ".join(f"{sql} AS c{index}" for index, sql in enumerate(values.values()))
        return f"SELECT {selected} FROM {self._main.sql} AS s{joins} WHERE {within}", list(values)

    def _keys(self, table: Table, alias: str, name: str, within: str) -> tuple[str, str, str]:
        """The log's id, the other table's, and a filter that keeps only the other table's rows that can match."""
        ours, theirs = _require(self._main, self._monitor.source.id or "", "source.id"), _require(table, name, "the id")
        left, right = f"s.{self._engine.quote(ours)}", f"{alias}.{self._engine.quote(theirs)}"
        fields = self._main.field(ours), table.field(theirs)
        if fields[0].type != fields[1].type and not all(map(self._engine.is_numeric, fields)):
            left, right = self._engine.text(left), self._engine.text(right)
        return left, right, f"{right} IN (SELECT {left} FROM {self._main.sql} AS s WHERE {within})"

    def _join_features(
        self, table: Table, alias: str, wanted: dict[str, str], within: str, values: dict[str, str]
    ) -> str:
        """A repeated id must not multiply the log's rows, so one of its rows is taken: the latest, if that is known."""
        left, right, matches = self._keys(table, "f", self._monitor.source.id or "", within)
        columns = [table.value("f", column) for column in wanted.values()]
        values |= {name: f"{alias}.v{index}" for index, name in enumerate(wanted)}
        time = table.find(self._monitor.source.timestamp)
        order = f"f.{self._engine.quote(time)} DESC" if time else ", ".join(columns[:8])
        return (
            f" LEFT JOIN (SELECT {right} AS k, {', '.join(f'{sql} AS v{i}' for i, sql in enumerate(columns))}, "
            f"ROW_NUMBER() OVER (PARTITION BY {right} ORDER BY {order}) AS n FROM {table.sql} AS f WHERE {matches}) "
            f"AS {alias} ON {alias}.k = {left} AND {alias}.n = 1"
        )

    def _join_labels(self, table: Table, wanted: dict[str, str], within: str, values: dict[str, str]) -> str:
        """With arrival times, every delivery of a label is kept, so that the past can be told as it was known."""
        labels = self._monitor.labels
        assert labels is not None
        left, right, matches = self._keys(table, "l", labels.id or self._monitor.source.id or "", within)
        label, arrived = table.value("l", wanted[labels.column]), self._arrived.sql if self._arrived else None
        order = f"PARTITION BY {right} ORDER BY {arrived + ', ' if arrived else ''}{label}"
        inner = [f"{right} AS k", f"{label} AS v", f"ROW_NUMBER() OVER ({order}) AS n"]
        values[labels.column] = "y.v"
        if arrived:
            inner += [
                f"{arrived} AS a",
                f"LEAD({arrived}) OVER ({order}) AS r",
                f"FIRST_VALUE({arrived}) OVER ({order}) AS f",
            ]
            values |= {ARRIVED: "y.a", REPLACED: "y.r", FIRST: "y.f", DELIVERY: "y.n"}
        known = f"{label} IS NOT NULL" + (f" AND {arrived} IS NOT NULL" if arrived else "")
        return (
            f" LEFT JOIN (SELECT {', '.join(inner)} FROM {table.sql} AS l WHERE {known} AND {matches}) AS y "
            f"ON y.k = {left}" + ("" if arrived else " AND y.n = 1")
        )


def _require(table: Table, name: str, key: str) -> str:
    if column := table.find(name):
        return column
    raise InputError(f"{key} is {name!r}, but {table.title} has no such column. {nearest(name, table.names)}")


def _digest(totals: list[float]) -> str:
    # Sums of floats differ in their last digits from one query plan to the next.
    return ",".join(f"{float(total or 0):.10g}" for total in totals)
