"""Everything that diagnosis may look at in one window."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.verdict import Verdict
from driftloop.core.arrays import nanmean
from driftloop.core.baseline import Baseline
from driftloop.core.diagnosis.incident import About, Finding
from driftloop.core.grid import Column
from driftloop.core.labels.evidence import DELAY
from driftloop.core.profile import Profile
from driftloop.core.series import Key
from driftloop.core.windows import Calendar, Window

INFLUENTIAL = 0.1


class Condition(NamedTuple):
    """Something known to be wrong without any chart: a broken expectation, or retraining that no longer works."""

    key: Key
    about: About
    sentence: str


@dataclass
class Scene:
    window: Window
    calendar: Calendar
    baseline: Baseline
    influence: dict[str, float]
    inputs: Verdict
    labels: Verdict | None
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
        grid = self.baseline.reference.grid
        return grid.index[name], grid.columns[grid.index[name]]

    def matters(self, name: str) -> bool:
        """Could this column move the model's output?"""
        return self.influence.get(name, 1.0) >= INFLUENTIAL

    def verdict(self, finding: Finding) -> Verdict | None:
        """None for a broken expectation, or a series that is no longer charted."""
        verdict = self.labels if finding.from_labels else self.inputs
        return verdict if verdict and finding.key in verdict.place else None

    @property
    def delay(self) -> timedelta:
        """How old the rows are whose labels count in this window."""
        if self.labels is None:
            return timedelta(0)
        hours = self.labels.readings.values[self.labels.place["", self.baseline.target.label or "", DELAY]]
        return round(np.nan_to_num(hours) * timedelta(hours=1) / self.calendar.size) * self.calendar.size


def reading(verdict: Verdict, key: Key) -> tuple[float, float]:
    """A series' usual value and its value in this window."""
    if key not in verdict.place:
        return np.nan, np.nan
    index = verdict.place[key]
    usual = verdict.center[index]
    return verdict.series[index].center if np.isnan(usual) else usual, verdict.readings.values[index]


def mean_effect(verdict: Verdict, key: Key, since: datetime) -> float:
    return float(nanmean(verdict.effect[verdict.row(since) :, verdict.place[key]])) if key in verdict.place else np.nan


def mean_z(verdict: Verdict, key: Key, since: datetime) -> float:
    """The series' shift since that time, in sigmas of the mean."""
    if key not in verdict.place:
        return np.nan
    z = verdict.z[verdict.row(since) :, verdict.place[key]]
    return float(nanmean(z) * np.sqrt(np.isfinite(z).sum()))
