"""Everything that diagnosis may look at in one window."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.baseline import Baseline
from driftloop.core.data.series import Key
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import HOUR, Calendar, Window
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.model import Finding
from driftloop.core.performance.arrived_labels import DELAY
from driftloop.core.profiling.columns.base import Column, ColumnProfile
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema


class Departure(NamedTuple):
    """A series that has lastingly left the reference."""

    against_reference: ChartResult
    position: int


@dataclass
class DiagnosisContext:
    """One window's charts against the recent past, and what its checks reported."""

    window: Window
    calendar: Calendar
    baseline: Baseline
    influence: dict[str, float]  # of each column on the model's output, from 0 to 1
    inputs: ChartResult  # of the rows logged in this window: features, outputs and volume
    labels: ChartResult | None  # of the labels that arrived in it; None until they are charted
    load_profile: Callable[[], Profile]  # called only if a rule or a sentence needs raw values
    describe_cost: Callable[[Window], str | None]  # what the labels of the rows logged in a period show, if any came
    departures: list[Departure]
    settings: AlarmSettings

    @property
    def min_effect(self) -> float:
        return 0.0 if self.settings.textbook else self.settings.min_effect

    @property
    def can_show_recovery(self) -> bool:
        """An empty or muted window reports no broken column, which is no sign that the column is mended."""
        return bool(self.inputs.metric_values.sizes.any()) and not self.settings.muted(self.window)

    @property
    def schema(self) -> ProfileSchema:
        return self.baseline.reference.schema

    @property
    def chart_results(self) -> list[ChartResult]:
        return [self.inputs] if self.labels is None else [self.inputs, self.labels]

    def chart_result(self, finding: Finding) -> ChartResult | None:
        """The result that holds the finding's series. None for a condition, or a series that is no longer charted."""
        result = self.labels if finding.from_labels else self.inputs
        if finding.is_condition or result is None or finding.key not in result.index:
            return None
        return result

    def label_key(self, metric: str) -> Key:
        """The key of one of the label's series over all rows."""
        return "", self.baseline.target.label or "", metric

    @cached_property
    def label_delay(self) -> timedelta:
        """How old the rows were whose labels came last, in whole windows."""
        if self.labels is None:
            return timedelta(0)
        position = self.labels.index[self.label_key(DELAY)]
        delays = np.array([point.metric_values.values[position] for point in self.labels.points])
        known = delays[np.isfinite(delays)]
        hours = known[-1] if len(known) else 0
        return round(hours * HOUR / self.calendar.size) * self.calendar.size

    def delay_of(self, finding: Finding) -> timedelta:
        """How long after the rows that it is about a finding shows."""
        return self.label_delay if finding.from_labels else timedelta(0)

    def column(self, name: str) -> Column:
        return self.schema.columns[self.schema.index[name]]

    def reference_profile(self, column: str) -> ColumnProfile:
        return self.baseline.reference.profile.column(self.schema, self.schema.index[column])

    def window_profile(self, column: str) -> ColumnProfile:
        return self._profile.column(self.schema, self.schema.index[column])

    def is_broad_change(self, features_moved: int) -> bool:
        """Are these so many of the features that the change is to the whole population?"""
        features = len(self.baseline.features)
        return features_moved >= max(thresholds.BROAD_FEATURE_SHARE * features, thresholds.BROAD_MIN_FEATURES)

    @cached_property
    def _profile(self) -> Profile:
        return self.load_profile()
