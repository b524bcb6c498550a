"""One query that aggregates the log for each of many windows."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa

from driftloop.core.data.system_columns import ARRIVED, OFFLINE, TIME
from driftloop.core.data.windows import DAY, HOUR, Window
from driftloop.warehouse import times
from driftloop.warehouse.engines.base import TypedValue
from driftloop.warehouse.prediction_log import PredictionLog

# Engines limit a function's arguments, to 100 at the least, and the depth of an expression.
_VALUES_PER_HASH = 50


class GroupTotals(NamedTuple):
    """One row of a WindowQuery's result."""

    window_index: int
    groups: list[Any]  # the values that were grouped by, as the warehouse gave them
    totals: list[float]  # one for each aggregate; 0 where SQL gives NULL, and an exact int where it gives one


class WindowQuery:
    """Aggregates by window over the rows that a scan of the columns `names` would give. `windows` are in order."""

    def __init__(self, log: PredictionLog, windows: list[Window], names: list[str]) -> None:
        self._log = log
        self._windows = windows
        self._rows = log.select(Window(windows[0].start, windows[-1].end), names)
        self.aliases = self._rows.aliases

    def number(self, name: str) -> str | None:
        """SQL for a selected column as a number, or None if the warehouse cannot make one of it."""
        column = self._log.locate(name)
        if column is None:
            return self.aliases[name]  # computed by the query, and so a number already
        return self._log.engine.to_number(self.aliases[name], column.field)

    def checksum(self, names: Sequence[str]) -> str:
        """SQL that hashes a row's values in those of these columns that were selected. Their order does not matter."""
        engine = self._log.engine
        values = [TypedValue(self.aliases[name], self._type(name)) for name in sorted(self.aliases.keys() & names)]
        while len(values) > _VALUES_PER_HASH:
            groups = [values[first : first + _VALUES_PER_HASH] for first in range(0, len(values), _VALUES_PER_HASH)]
            values = [TypedValue(engine.row_checksum(group), pa.int64()) for group in groups]
        return engine.row_checksum(values)

    def time_slot(self) -> str:
        """SQL for a number that tells apart the hours of a window, or the days of one that has several."""
        size, engine, time = self._log.monitor.window, self._log.engine, self.aliases[TIME]
        if size <= HOUR:
            return "0"
        slot, unit = (HOUR, "HOUR") if size <= DAY else (DAY, "DAY")
        if seconds := engine.epoch_seconds(time):
            return f"CAST(FLOOR({seconds} / {slot.total_seconds()}) AS INTEGER)"
        return f"EXTRACT({unit} FROM {time})"

    def run(self, aggregates: list[str], group_by: Sequence[str] = ()) -> Iterator[GroupTotals]:
        """Compute the SQL `aggregates` for each window that has rows, and within it for each value of `group_by`."""
        window_index = self._index_by_division() or self._index_by_search(0, len(self._windows))
        keys = {"w": window_index} | {f"g{number}": sql for number, sql in enumerate(group_by)}
        selected_keys = ", ".join(f"{sql} AS {name}" for name, sql in keys.items())
        marked = f"SELECT {selected_keys}, scan.* FROM ({self._rows.sql}) AS scan"
        selected = ", ".join([*keys, *(f"{sql} AS t{number}" for number, sql in enumerate(aggregates))])
        for batch in self._log.engine.stream(f"SELECT {selected} FROM ({marked}) AS marked GROUP BY {', '.join(keys)}"):
            columns = [column.to_pylist() for column in batch.columns]
            for index, *values in zip(*columns, strict=True):
                groups, totals = values[: len(group_by)], values[len(group_by) :]
                yield GroupTotals(index, groups, [_to_number(total) for total in totals])

    def _type(self, name: str) -> pa.DataType:
        """A selected column's type, with one type for all numbers."""
        if name in (TIME, ARRIVED):
            return pa.timestamp("us")
        if self._log.is_numeric(name):
            return pa.float64()
        offline = self._log.offline
        if offline and name.startswith(OFFLINE):
            return offline.field(offline.find(name.removeprefix(OFFLINE)) or "").type
        column = self._log.locate(name)
        return column.type if column else pa.string()

    def _index_by_division(self) -> str | None:
        """SQL for a row's window, if all have one length. It is much quicker to plan than thousands of cases."""
        seconds = self._log.engine.epoch_seconds(self.aliases[TIME])
        if seconds is None or len(self._windows) == 1:
            return None
        edges = [*(window.start for window in self._windows), self._windows[-1].end]
        if not self._log.time.has_zone:
            zone = self._log.monitor.calendar.zone
            edges = [times.to_wall_time(edge, zone).replace(tzinfo=UTC) for edge in edges]
        lengths = {(end - start).total_seconds() for start, end in pairwise(edges)}
        if len(lengths) > 1:
            return None
        return f"CAST(FLOOR(({seconds} - {edges[0].timestamp()}) / {lengths.pop()}) AS INTEGER)"

    def _index_by_search(self, low: int, high: int) -> str:
        """SQL for a row's window among `windows[low:high]`: a binary search in CASE, which every dialect has."""
        if high - low == 1:
            return str(low)
        middle = (low + high) // 2
        edge = self._log.literal(self._windows[middle].start, self._log.time)
        earlier, later = self._index_by_search(low, middle), self._index_by_search(middle, high)
        return f"CASE WHEN {self.aliases[TIME]} < {edge} THEN {earlier} ELSE {later} END"


def _to_number(total: float | Decimal | str | None) -> float:
    """A sum of whole numbers may come as a decimal, or as its text, and a float would lose its last digits."""
    if isinstance(total, Decimal | str):
        exact = Decimal(total)
        return int(exact) if exact == exact.to_integral_value() else float(exact)
    return total or 0
