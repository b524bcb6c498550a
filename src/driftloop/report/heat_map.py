"""Lays out the heat map: a row for each column, shaded in each window by its status or its PSI."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from driftloop.core.data.results import Heat
from driftloop.report.charts import Axis

_MAX_ROWS = 40
_ROW_HEIGHT = 15
_PSI_STEPS = (0.02, 0.1, 0.25, 1.0)  # where one shade gives way to the next
# A window's PSI counts for at most 1, so alerts outweigh it, and an alert in the newest window outweighs all else.
_ALERT_WEIGHT = 1000
_NEWEST_ALERT_WEIGHT = 1e6


class HeatRow(NamedTuple):
    """One column's row, as an SVG path for each shade."""

    column: str
    paths: dict[str, str]


class HeatMap(NamedTuple):
    """The rows that are drawn, and the names of the columns for which there was no room."""

    rows: list[HeatRow]
    other_columns: list[str]


def heat_map(axis: Axis, heats: Sequence[Heat]) -> HeatMap:
    """Lay out one `Heat` for each window of the axis."""
    ranked = _ranked_columns(heats)
    rows = [_row(axis, heats, column) for column in ranked[:_MAX_ROWS]]
    return HeatMap(rows, other_columns=sorted(ranked[_MAX_ROWS:]))


def _ranked_columns(heats: Sequence[Heat]) -> list[str]:
    """The columns that have been in alert most, and most lately, and then those that have moved most."""
    weights: dict[str, float] = defaultdict(float)
    for age, heat in enumerate(reversed(heats)):
        alert_weight = _NEWEST_ALERT_WEIGHT if age == 0 else _ALERT_WEIGHT
        for column, (status, psi) in heat.items():
            weight = min(psi or 0, 1)
            if status == "alert":
                weight += alert_weight
            weights[column] += weight / (1 + age)
    return sorted(weights, key=lambda column: (-weights[column], column))


def _row(axis: Axis, heats: Sequence[Heat], column: str) -> HeatRow:
    paths: dict[str, str] = defaultdict(str)
    for run in axis.runs(_shade(heat, column) for heat in heats):
        paths[run.value] += f"M{run.left} 0h{run.width}v{_ROW_HEIGHT}h-{run.width}z"
    return HeatRow(column, dict(paths))


def _shade(heat: Heat, column: str) -> str:
    """The name of a cell's fill in style.css."""
    status, psi = heat.get(column, ("not_evaluated", None))
    if status in ("alert", "not_evaluated"):
        return status
    return f"psi{bisect_left(_PSI_STEPS, psi or 0)}"
