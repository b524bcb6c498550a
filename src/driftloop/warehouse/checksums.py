"""Cheap aggregate queries, by window, that say whether anything has changed since it was measured."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, NamedTuple

from driftloop.core.data.system_columns import ARRIVED, DELIVERY, TIME
from driftloop.core.data.values import level
from driftloop.core.data.windows import Window
from driftloop.warehouse import times
from driftloop.warehouse.prediction_log import PredictionLog


class WindowChecksum(NamedTuple):
    rows: str = ""
    labels: str = ""


class _Query:
    """Over the same rows that a scan of these windows would give."""

    def __init__(self, log: PredictionLog, windows: list[Window], names: list[str]) -> None:
        self._log, self._starts, self._end = log, [window.start for window in windows], windows[-1].end
        self._sql, columns = log.select(Window(windows[0].start, windows[-1].end), names)
        self.alias = {name: f"c{index}" for index, name in enumerate(columns)}

    def number(self, name: str) -> str | None:
        place = self._log.locate(name)
        return self._log.engine.number(self.alias[name], place[0].field(place[1])) if place else self.alias[name]

    def run(self, group: str | None, totals: list[str]) -> Iterator[tuple[Any, ...]]:
        """The window's index, the group's value, then the totals."""
        marked = (
            f"SELECT {self._evenly() or self._bucket(0, len(self._starts))} AS w, {group or 0} AS g, "
            f"scan.* FROM ({self._sql}) AS scan"
        )
        for batch in self._log.engine.stream(
            f"SELECT w, g, {', '.join(totals)} FROM ({marked}) AS marked GROUP BY w, g"
        ):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def _evenly(self) -> str | None:
        """Windows of one length need only a division, which is much quicker to plan than thousands of cases."""
        log, moments = self._log, [*self._starts, self._end]
        if not log.time.zoned:
            moments = [times.wall(moment, log.monitor.calendar.zone).replace(tzinfo=UTC) for moment in moments]
        steps, seconds = {(b - a).total_seconds() for a, b in pairwise(moments)}, log.engine.seconds(self.alias[TIME])
        if seconds is None or len(steps) > 1 or len(self._starts) == 1:
            return None
        return f"CAST(FLOOR(({seconds} - {moments[0].timestamp()}) / {steps.pop()}) AS INTEGER)"

    def _bucket(self, low: int, high: int) -> str:
        """A binary search, since CASE is the one way to bucket times that every database shares."""
        if high - low == 1:
            return str(low)
        middle = (low + high) // 2
        edge = self._log.literal(self._starts[middle], self._log.time)
        return (
            f"CASE WHEN {self.alias[TIME]} < {edge} THEN {self._bucket(low, middle)} ELSE "
            f"{self._bucket(middle, high)} END"
        )


def take(log: PredictionLog, windows: list[Window], now: datetime, checksum_columns: list[str]) -> list[WindowChecksum]:
    """`checksum_columns` are columns whose counts or sums go into the rows' digest."""
    monitor = log.monitor
    label = monitor.labels.column if monitor.labels else ""
    query = _Query(log, windows, [*checksum_columns, label])
    alias = query.alias
    once = f"COALESCE({alias[DELIVERY]}, 1) = 1" if DELIVERY in alias else "1 = 1"
    of_rows = [f"COUNT(CASE WHEN {once} THEN 1 END)"]
    for name in (name for name in checksum_columns if name in alias):
        number = query.number(name)
        of_rows.append(f"{'SUM' if number else 'COUNT'}(CASE WHEN {once} THEN {number or alias[name]} END)")
    of_labels, group = [], None
    if label in alias:
        known = f"{alias[ARRIVED]} <= {log.literal(now, log.arrived)}" if log.arrived else "1 = 1"
        of_labels = [f"COUNT(CASE WHEN {known} THEN {alias[label]} END)"]
        if monitor.model and monitor.model.task != "regression":
            group = f"CASE WHEN {known} THEN {alias[label]} END"
        elif number := query.number(label):
            of_labels.append(f"SUM(CASE WHEN {known} THEN {number} END)")
    sums: dict[int, list[float]] = defaultdict(lambda: [0.0] * len(of_rows))
    labels = defaultdict(list)
    for index, value, *totals in query.run(group, of_rows + of_labels):
        sums[index] = [so_far + float(total or 0) for so_far, total in zip(sums[index], totals, strict=False)]
        if of_labels and totals[len(of_rows)]:
            labels[index].append(f"{value}:{_digest(totals[len(of_rows) :])}")
    return [WindowChecksum(_digest(sums[index]), ";".join(sorted(labels[index]))) for index in range(len(windows))]


def levels(log: PredictionLog, windows: list[Window], name: str, also: Sequence[str] = ()) -> list[Counter[str | None]]:
    """Each window's count of each of a column's values."""
    query, found = _Query(log, windows, [name, *also]), [Counter[str | None]() for _ in windows]
    for index, value, count in query.run(query.alias.get(name), ["COUNT(*)"]):
        found[index][level(value)] += count
    return found


def rows(log: PredictionLog, windows: list[Window]) -> list[int]:
    return [counts.total() for counts in levels(log, windows, "")]


def _digest(totals: list[float]) -> str:
    # Sums of floats differ in their last digits from one query plan to the next.
    return ",".join(f"{float(total or 0):.10g}" for total in totals)
