"""One query that aggregates the log for each of many windows."""

from collections.abc import Iterator
from datetime import UTC
from itertools import pairwise
from typing import NamedTuple

from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Window
from driftloop.warehouse import times
from driftloop.warehouse.prediction_log import PredictionLog


class GroupTotals(NamedTuple):
    """One row of a WindowQuery's result."""

    window_index: int
    group: object  # the value that was grouped by, as the warehouse gave it
    totals: list[float]  # one for each aggregate; 0 where SQL gives NULL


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

    def run(self, aggregates: list[str], group_by: str | None = None) -> Iterator[GroupTotals]:
        """Compute the SQL `aggregates` for each window that has rows, and within it for each value of `group_by`."""
        window_index = self._index_by_division() or self._index_by_search(0, len(self._windows))
        marked = f"SELECT {window_index} AS w, {group_by or 0} AS g, scan.* FROM ({self._rows.sql}) AS scan"
        sql = f"SELECT w, g, {', '.join(aggregates)} FROM ({marked}) AS marked GROUP BY w, g"
        for batch in self._log.engine.stream(sql):
            columns = [column.to_pylist() for column in batch.columns]
            for index, group, *totals in zip(*columns, strict=True):
                yield GroupTotals(index, group, [float(total or 0) for total in totals])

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
