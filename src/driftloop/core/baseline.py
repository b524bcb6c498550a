"""What a monitor's windows are judged against. Immutable once stored."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from driftloop.core.labels.forecast import Forecast
from driftloop.core.labels.slices import Cut
from driftloop.core.labels.target import Target
from driftloop.core.profile import Profile
from driftloop.core.reference import Reference
from driftloop.core.series import Series, Track
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.meter import Meter
from driftloop.core.windows import Window


@dataclass(frozen=True)
class Baseline:
    start: datetime  # of the first window that it judges
    period: Window | None  # None where the reference is a table
    reference: Reference
    fitted: dict[str, Fitted]
    series: list[Series]
    track: Track  # the reference's own windows, from which limits are learnt
    target: Target
    influence: dict[str, float]
    profiles: list[tuple[datetime, Profile]]  # of the reference's windows, as far back as comparisons reach
    typical_rows: float  # in a window; of a table, no more is known than its own size
    live: bool  # outputs and labels are learnt from the first windows that it judges, and not from the reference

    @property
    def features(self) -> list[str]:
        """What a trainer is given."""
        return [column.name for column in self.reference.grid.columns if column.role == "feature"]

    @cached_property
    def meter(self) -> Meter:
        return Meter(self.reference, self.fitted, self.series)


@dataclass(frozen=True)
class LabelBaseline:
    """The part that needs labels. It is fitted once enough of the reference's have arrived."""

    since: datetime
    hold: timedelta  # how long a window's labels wait before they are judged; zero if early ones are typical
    delay: timedelta  # how long most take
    reference: Reference  # of the label column
    forecast: Forecast
    cuts: list[Cut]
    series: list[Series]
    track: Track
    usual: dict[str, dict[str, tuple[float, float]]]  # by segment and metric: the centre, and the sd between windows
