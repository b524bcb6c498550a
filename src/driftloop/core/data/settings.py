"""What the core needs to know of a monitor's configuration."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from driftloop.core.data.public_holidays import PublicHolidays
from driftloop.core.data.windows import Window

Action = Literal["none", "wait", "investigate", "fix_data", "escalate", "retrain"]
Kind = Literal[
    "data_fault", "skew", "feature", "prediction", "label", "concept", "reality", "release", "feedback", "bias"
]
ChartName = Literal["ewma", "cusum", "moving_average"]
RuleSet = Literal["western_electric", "nelson", "none"]


@dataclass(frozen=True)
class Threshold:
    """Fixed limits for a metric, in place of calibrated ones. No column means every column."""

    metric: str
    column: str | None = None
    segment: str = ""
    lower: float | None = None
    upper: float | None = None

    def covers(self, segment: str, column: str, metric: str) -> bool:
        """Does it apply to that series? One on `accuracy` covers `arrived_accuracy`, which is what gets charted."""
        same_metric = self.metric in (metric, metric.removeprefix("arrived_"))
        same_column = not self.column or self.column.casefold() == column.casefold()
        return same_metric and same_column and self.segment == segment


@dataclass(frozen=True)
class ColumnMute:
    """A column that raises nothing, in one segment or in all of them. With no `start` or `end`, that side is open."""

    column: str
    segment: str = ""  # as `region=north`; empty for every row
    reason: str = ""
    start: datetime | None = None
    end: datetime | None = None

    def names(self, column: str) -> bool:
        """Is it about that column, whatever its letter case?"""
        return self.column.casefold() == column.casefold()

    def covers(self, column: str, segment: str = "") -> bool:
        """Does it silence a change in that column which is confined to that segment, or to none?"""
        return self.names(column) and self.segment.casefold() in ("", segment.casefold())

    def overlaps(self, window: Window) -> bool:
        has_begun = self.start is None or self.start < window.end
        has_ended = self.end is not None and self.end <= window.start
        return has_begun and not has_ended


@dataclass(frozen=True)
class AlarmSettings:
    """The `alarms` section. Changing it needs no new baseline."""

    false_per_year: float = 4
    min_effect: float = 0.1
    textbook: bool = False
    charts: tuple[ChartName, ...] = ("ewma",)
    rules: RuleSet = "western_electric"
    thresholds: tuple[Threshold, ...] = ()
    mutes: tuple[tuple[Window, str], ...] = ()  # each period with its reason
    muted_columns: tuple[ColumnMute, ...] = ()
    page_on: frozenset[Kind] = frozenset()  # kinds that page even when nothing shows harm
    holidays: PublicHolidays | None = None

    def muted(self, window: Window) -> str | None:
        """The reason of a mute period that overlaps the window, if one does."""
        for period, reason in self.mutes:
            if period.start < window.end and window.start < period.end:
                return reason
        return None

    def column_mutes(self, window: Window) -> list[ColumnMute]:
        """The columns that are muted for some or all of the window."""
        return [mute for mute in self.muted_columns if mute.overlaps(window)]

    def holiday(self, window: Window) -> str | None:
        """The name of a public holiday that overlaps the window, if one does."""
        return self.holidays.during(window) if self.holidays else None


@dataclass(frozen=True)
class LagComparison:
    """A comparison of each window with the `span` of time that ended `lag` before the window did."""

    name: str
    lag: timedelta
    span: timedelta


@dataclass(frozen=True)
class Sequential:
    """A sequential detector on the stream of errors, or on a column's metric."""

    name: str
    column: str | None = None
    metric: str | None = None


@dataclass(frozen=True)
class MeasurementSettings:
    """What a baseline was asked to measure, beyond the defaults. It is stored with the baseline."""

    checks: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()  # the user's own checks
    sequential: tuple[Sequential, ...] = ()
    comparisons: tuple[LagComparison, ...] = ()
    groups: tuple[str, ...] = ()  # columns whose levels should be treated alike
    max_gap: float | None = None
    max_skew: float | None = None  # None where there is no training table to compare with
    task: str | None = None
    positive: str | None = None

    @property
    def lookback_of_comparisons(self) -> timedelta:
        """How far before a window's end its comparisons reach."""
        return max((comparison.lag + comparison.span for comparison in self.comparisons), default=timedelta(0))
