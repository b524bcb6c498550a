"""A monitor's decisions, with consecutive windows that were decided alike taken together."""

from datetime import datetime
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from driftloop.core.data.settings import Action
from driftloop.queries.history import MonitorHistory


class DecisionPeriod(NamedTuple):
    """Consecutive windows with one decision and one baseline, and the mean of their headline metric."""

    start: datetime
    window_count: int
    action: Action
    baseline: int
    mean_performance: float | None


def decision_periods(history: MonitorHistory) -> list[DecisionPeriod]:
    """Split the history wherever the decision or the baseline changes."""
    value_by_start = {}
    if history.performance:
        values = zip(history.starts, history.performance.realised.values, strict=True)
        value_by_start = {start: value for start, value in values if value is not None}

    periods = []
    for (action, baseline), windows in groupby(history.windows, lambda window: (window.action, window.baseline)):
        starts = [window.window_start for window in windows]
        known_values = [value_by_start[start] for start in starts if start in value_by_start]
        mean = fmean(known_values) if known_values else None
        periods.append(DecisionPeriod(starts[0], len(starts), action, baseline, mean))
    return periods
