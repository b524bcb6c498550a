"""What a monitor's windows are judged against. Immutable once stored."""

from datetime import datetime
from functools import cached_property

import msgspec

from driftloop.core.data.series import MetricHistory, Series
from driftloop.core.data.windows import Window
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.statistic_set import StatisticSet
from driftloop.core.tasks.target import Target


class Baseline(msgspec.Struct, frozen=True, dict=True, rename={"history": "track"}):
    start: datetime  # of the first window that it judges
    period: Window | None  # None where the reference is a table
    reference: Reference
    fitted: dict[str, Fitted]
    series: list[Series]
    history: MetricHistory  # the reference's own windows, from which limits are learnt
    target: Target
    influence: dict[str, float]
    profiles: list[tuple[datetime, Profile]]  # of the reference's windows, as far back as comparisons reach
    typical_rows: float  # in a window; of a table, no more is known than its own size
    live: bool  # outputs and labels are learnt from the first windows that it judges, and not from the reference

    @property
    def features(self) -> list[str]:
        """What a trainer is given."""
        return [column.name for column in self.reference.schema.columns if column.role == "feature"]

    @cached_property
    def statistics(self) -> StatisticSet:
        return StatisticSet(self.reference, self.fitted, self.series)
