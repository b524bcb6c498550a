"""The rows that comparing two tables gives, arranged for reading."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from driftloop.core.data.results import MetricRow, Status

SUMMARY_METRICS = ("psi", "js", "ks", "mean_change_pct", "missing_rate")
_WORST_FIRST: tuple[Status, ...] = ("alert", "warning", "not_evaluated", "ok")


class ColumnSummary(NamedTuple):
    """One column's verdict, and the values of its metrics by name."""

    column: str
    status: Status
    reason: str | None
    metrics: dict[str, float | None]


def column_summaries(rows: Sequence[MetricRow]) -> list[ColumnSummary]:
    """A summary of each column: the worst status first, and then the largest PSI."""
    verdicts: dict[str, MetricRow] = {}
    values: dict[str, dict[str, float | None]] = defaultdict(dict)
    for row in rows:
        values[row.column_name][row.metric] = row.value
        if row.metric == "verdict":
            verdicts[row.column_name] = row
    summaries = [
        ColumnSummary(column, verdicts[column].status, verdicts[column].reason, metrics)
        for column, metrics in values.items()
        if column
    ]
    return sorted(summaries, key=_rank)


def _rank(summary: ColumnSummary) -> tuple[int, float]:
    psi = summary.metrics.get("psi") or 0
    return _WORST_FIRST.index(summary.status), -psi


def detector_rows(rows: Sequence[MetricRow]) -> list[MetricRow]:
    """The metrics of whole rows, which belong to no one column."""
    return [row for row in rows if not row.column_name]
