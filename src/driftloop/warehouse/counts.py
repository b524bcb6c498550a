"""Counts of the log's rows by window, computed in the warehouse."""

from collections import Counter
from collections.abc import Sequence

from driftloop.core.data.values import level
from driftloop.core.data.windows import Window
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.window_query import WindowQuery


def count_rows(log: PredictionLog, windows: list[Window], also_select: Sequence[str] = ()) -> list[int]:
    """Each window's number of rows. The query also reads the columns `also_select`, which tries their joins."""
    counts = [0] * len(windows)
    for row in WindowQuery(log, windows, list(also_select)).run(["COUNT(*)"]):
        counts[row.window_index] += int(row.totals[0])
    return counts


def count_levels(log: PredictionLog, windows: list[Window], name: str) -> list[Counter[str | None]]:
    """Each window's number of rows at each level of a column. None stands for a missing value."""
    query = WindowQuery(log, windows, [name])
    counts: list[Counter[str | None]] = [Counter() for _ in windows]
    for row in query.run(["COUNT(*)"], group_by=[query.aliases.get(name, "0")]):
        counts[row.window_index][level(row.groups[0])] += int(row.totals[0])
    return counts
