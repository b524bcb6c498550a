"""Everything that diagnosis may look at in one window."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.baseline import Baseline
from driftloop.core.data.arrays import nanmean
from driftloop.core.data.series import Key
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.incidents.model import About, Finding
from driftloop.core.performance.arrived_labels import DELAY
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import Column

INFLUENTIAL = 0.1


class Condition(NamedTuple):
    """Something known to be wrong without any chart: a broken expectation, or retraining that no longer works."""

    key: Key
    about: About
    sentence: str


@dataclass
class DiagnosisContext:
    window: Window
    calendar: Calendar
    baseline: Baseline
    influence: dict[str, float]
    inputs: ChartResult
    labels: ChartResult | None
    conditions: list[Condition]
    load_profile: Callable[[], Profile]
    min_effect: float

    @cached_property
    def profile(self) -> Profile:
        return self.load_profile()

    @property
    def features(self) -> list[str]:
        return self.baseline.features

    def column(self, name: str) -> tuple[int, Column]:
        schema = self.baseline.reference.schema
        return schema.index[name], schema.columns[schema.index[name]]

    def matters(self, name: str) -> bool:
        """Could this column move the model's output?"""
        return self.influence.get(name, 1.0) >= INFLUENTIAL

    def chart_result(self, finding: Finding) -> ChartResult | None:
        """None for a broken expectation, or a series that is no longer charted."""
        chart_result = self.labels if finding.from_labels else self.inputs
        return chart_result if chart_result and finding.key in chart_result.index else None

    @property
    def delay(self) -> timedelta:
        """How old the rows are whose labels count in this window."""
        if self.labels is None:
            return timedelta(0)
        hours = self.labels.metric_values.values[self.labels.index["", self.baseline.target.label or "", DELAY]]
        return round(np.nan_to_num(hours) * timedelta(hours=1) / self.calendar.size) * self.calendar.size


def reading(chart_result: ChartResult, key: Key) -> tuple[float, float]:
    """A series' usual value and its value in this window."""
    if key not in chart_result.index:
        return np.nan, np.nan
    index = chart_result.index[key]
    usual = chart_result.center[index]
    return chart_result.series[index].center if np.isnan(usual) else usual, chart_result.metric_values.values[index]


def mean_effect(chart_result: ChartResult, key: Key, since: datetime) -> float:
    return (
        float(nanmean(chart_result.effect[chart_result.row(since) :, chart_result.index[key]]))
        if key in chart_result.index
        else np.nan
    )


def mean_z(chart_result: ChartResult, key: Key, since: datetime) -> float:
    """The series' shift since that time, in sigmas of the mean."""
    if key not in chart_result.index:
        return np.nan
    z = chart_result.z[chart_result.row(since) :, chart_result.index[key]]
    return float(nanmean(z) * np.sqrt(np.isfinite(z).sum()))
