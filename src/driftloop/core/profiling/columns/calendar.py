"""Finds calendar columns: features, such as the month, that move because time passes. That is not drift."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import CalendarPart, ColumnScan, InspectedRows
from driftloop.core.profiling.columns.calendar_names import part_by_name
from driftloop.core.profiling.columns.calendar_times import RowTimes
from driftloop.core.profiling.columns.numeric import NumericScan

_CYCLES = {"hour": timedelta(days=1), "weekday": timedelta(weeks=1)}
_MAX_LEVELS = 366
_SHARED_VALUES = 0.9  # of a cycle's; a table that lacks one weekday in seven does not go round the week
_TIMED_ROWS = 2_000  # dozens for each day of a usual reference


class _Distinct(NamedTuple):
    """A column's distinct values: `numbers` if they all are, and otherwise `levels`."""

    numbers: Floats
    levels: list[str]


def differs_between_windows(part: CalendarPart, window: timedelta) -> bool:
    """Windows of whole days all have every hour, and those of whole weeks every weekday."""
    return part not in _CYCLES or bool(window % _CYCLES[part])


def parts_in_reference(scans: Sequence[ColumnScan], inspected: InspectedRows) -> list[CalendarPart]:
    """Each column's part of the calendar, or "". Rows that have times must be in random order."""
    parts = [part_by_name(scan.name, *_distinct_values(scan)) for scan in scans]
    if inspected.times is None:
        return parts
    in_time_order = np.argsort(inspected.times[:_TIMED_ROWS])
    rows, times = Chunk(inspected.chunk.table.take(in_time_order)), RowTimes(inspected.times[in_time_order])
    return [part or _part_by_time(scan, rows, times) for scan, part in zip(scans, parts, strict=True)]


def part_between_tables(scan: ColumnScan, current: Chunk) -> CalendarPart:
    """The column's part, if that explains why two tables differ in it. The scan is of the reference.

    It does not where the current values are no longer of that part, nor where both tables go round most of a cycle.
    """
    before = _distinct_values(scan)
    part = part_by_name(scan.name, *before)
    if not part:
        return ""
    current_scan = scan.kind.start_scan(scan.name, scan.role)
    current_scan.add(current)
    after = _distinct_values(current_scan)
    if (len(after.numbers) or after.levels) and not part_by_name(scan.name, *after):
        return ""
    if part in _CYCLES and _go_round_alike(before, after):
        return ""
    return part


def _go_round_alike(before: _Distinct, after: _Distinct) -> bool:
    """Do both have several values, and nearly the same ones?"""
    first, second = ({*side.numbers.tolist(), *side.levels} for side in (before, after))
    return len(first & second) > max(_SHARED_VALUES * len(first | second), 1)


def _distinct_values(scan: ColumnScan) -> _Distinct:
    if isinstance(scan, NumericScan):
        return _Distinct(scan.sketch.values, [])
    levels = list(scan.levels.counts) if len(scan.levels.counts) <= _MAX_LEVELS else []
    if all(level.isdecimal() for level in levels):
        return _Distinct(np.array(levels, float), [])
    return _Distinct(np.empty(0), levels)


def _part_by_time(scan: ColumnScan, rows: Chunk, times: RowTimes) -> CalendarPart:
    distinct = _distinct_values(scan)
    if not distinct.levels:
        return times.part_of(rows.numbers(scan.name)[0], is_text=False) if len(distinct.numbers) else ""
    codes, levels = rows.levels(scan.name)
    is_missing = np.array([level is None for level in levels])
    return times.part_of(np.where(is_missing[codes], np.nan, codes), is_text=True)
