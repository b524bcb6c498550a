"""Checksums of windows, from one cheap query, that tell whether rows or labels have changed since they were read.

Checksums are stored and compared as text, so a change to their format would have every window profiled again.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from driftloop.core.data.system_columns import ARRIVED, DELIVERY
from driftloop.core.data.windows import Window
from driftloop.core.tasks.registry import task_spec
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.window_query import WindowQuery

_EVERY_ROW = "1 = 1"
_SIGNIFICANT_DIGITS = 10  # sums of floats differ in their last digits from one query plan to the next


class WindowChecksum(NamedTuple):
    """A window's two checksums. They are apart so that new labels do not have its features profiled again."""

    rows: str = ""  # the number of rows, then each checksum column's sum or count, as in "400,12.5,398"
    labels: str = ""  # each class and its count, as in "0:210;1:190"; or "0:", the count and the sum


class _LabelAggregates(NamedTuple):
    """The SQL that sums up a window's labels. The first aggregate counts them."""

    aggregates: list[str]
    group_by: str | None = None


def window_checksums(
    log: PredictionLog, windows: list[Window], now: datetime, checksum_columns: list[str]
) -> list[WindowChecksum]:
    """Each window's checksums, over the `checksum_columns` of its rows and the labels that had arrived by `now`."""
    label_columns = [log.monitor.labels.column] if log.monitor.labels else []
    query = WindowQuery(log, windows, [*checksum_columns, *label_columns])
    row_aggregates = _row_aggregates(query, checksum_columns)
    labels = _label_aggregates(log, query, now)

    row_totals = [[0.0] * len(row_aggregates) for _ in windows]
    label_parts: list[list[str]] = [[] for _ in windows]
    for row in query.run(row_aggregates + labels.aggregates, labels.group_by):
        for position in range(len(row_aggregates)):
            row_totals[row.window_index][position] += row.totals[position]
        label_totals = row.totals[len(row_aggregates) :]
        if label_totals and label_totals[0] > 0:
            label_parts[row.window_index].append(f"{row.group}:{_format_totals(label_totals)}")
    return [
        WindowChecksum(rows=_format_totals(totals), labels=";".join(sorted(parts)))
        for totals, parts in zip(row_totals, label_parts, strict=True)
    ]


def _row_aggregates(query: WindowQuery, checksum_columns: list[str]) -> list[str]:
    """SQL for the number of rows, and for each column its sum or, if it is not numbers, its count."""
    aliases = query.aliases
    # A row appears once for each delivery of its label, and must count once.
    counts_once = f"COALESCE({aliases[DELIVERY]}, 1) = 1" if DELIVERY in aliases else _EVERY_ROW
    aggregates = [f"COUNT(CASE WHEN {counts_once} THEN 1 END)"]
    for name in checksum_columns:
        if name not in aliases:
            continue
        if number := query.number(name):
            aggregates.append(f"SUM(CASE WHEN {counts_once} THEN {number} END)")
        else:
            aggregates.append(f"COUNT(CASE WHEN {counts_once} THEN {aliases[name]} END)")
    return aggregates


def _label_aggregates(log: PredictionLog, query: WindowQuery, now: datetime) -> _LabelAggregates:
    """Count the labels that had arrived by `now`: by class if they are classes, and otherwise with their sum."""
    monitor, aliases = log.monitor, query.aliases
    if monitor.labels is None or monitor.labels.column not in aliases:
        return _LabelAggregates([])
    has_arrived = f"{aliases[ARRIVED]} <= {log.literal(now, log.arrived)}" if log.arrived else _EVERY_ROW
    arrived_label = f"CASE WHEN {has_arrived} THEN {aliases[monitor.labels.column]} END"
    count = f"COUNT({arrived_label})"
    if monitor.model and not task_spec(monitor.model.task).numeric:
        return _LabelAggregates([count], group_by=arrived_label)
    if number := query.number(monitor.labels.column):
        return _LabelAggregates([count, f"SUM(CASE WHEN {has_arrived} THEN {number} END)"])
    return _LabelAggregates([count])


def _format_totals(totals: Iterable[float]) -> str:
    return ",".join(f"{total:.{_SIGNIFICANT_DIGITS}g}" for total in totals)
