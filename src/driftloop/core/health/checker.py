"""Checks each window's arrived labels for broken labels, a bad release and lasting harm, in that order."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from driftloop.core.baseline import Baseline
from driftloop.core.data.conditions import Condition
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.profile import Profile


class HealthWindow(NamedTuple):
    """What the checks read of one window."""

    window: Window
    metric_values: MetricValues  # of the baseline's series
    arrived_labels: ArrivedLabels | None
    load_profile: Callable[[], Profile]


class HealthState(msgspec.Struct):
    """What one window hands to the next, and one baseline to the next."""


class HealthChecker:
    """Give it a baseline's windows in order, after `resume` if any came before."""

    def __init__(self, baseline: Baseline, labels: LabelBaseline | None, calendar: Calendar) -> None:
        self.state = HealthState()
        self.windows_remembered = 28

    def resume(self, state: HealthState, recent: Sequence[HealthWindow]) -> None:
        self.state = state

    def change_model(self) -> None:
        """Another model serves from now on."""

    def check(self, current: HealthWindow, unfit: Sequence[Window]) -> list[Condition]:
        return []

    def learn(self, raised: Sequence[Condition]) -> None:
        """Learn from the window that was last checked."""

    def accept(self, condition: Condition) -> None:
        """Take the present state as normal."""

    def cost(self, since: datetime) -> str | None:
        return None
