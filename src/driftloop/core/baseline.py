"""What a monitor's windows are evaluated against. Immutable once stored."""

from datetime import datetime
from functools import cached_property

import msgspec

from driftloop.core.data.series import MetricHistory, Series
from driftloop.core.data.windows import Window
from driftloop.core.profiling.form import WindowForm
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.forms.reader import FormReader, Relations
from driftloop.core.statistics.statistic_set import StatisticSet
from driftloop.core.tasks.target import Target


class Baseline(msgspec.Struct, frozen=True, dict=True, rename={"history": "track"}):
    """The reference and all that was fitted to it, but for the part that needs labels, which is a `LabelBaseline`."""

    start: datetime  # of the first window that is evaluated against it
    period: Window | None  # of the reference in the log; None where the reference is a table
    reference: Reference
    fitted: dict[str, Fitted]  # what each statistic learnt from the reference, by the statistic's name
    series: list[Series]  # measured in every window, in this order
    history: MetricHistory  # of those series in the reference's own windows, from which limits are learnt
    target: Target
    influence: dict[str, float]  # of each feature on the model's output, from 0 to 1
    profiles: list[tuple[datetime, Profile]]  # of the reference's windows, as far back as comparisons reach
    typical_rows: float  # in a window; where the reference is a table, the table's own size stands in
    live: bool  # outputs and labels are learnt from its first windows, and not from the reference
    relations: Relations = msgspec.field(default_factory=Relations)
    forms: list[WindowForm] = msgspec.field(default_factory=list)  # of the reference's latest windows
    configured_reference: str = ""  # a digest of the monitor's `reference` when it was fitted
    continued_start: datetime | None = None  # if it only applies an edit, the `first_start` of the one that it replaced

    @property
    def first_start(self) -> datetime:
        """Since when this model has been evaluated against this reference, whatever the monitor's settings were."""
        return self.continued_start or self.start

    @property
    def features(self) -> list[str]:
        """The names of the features, which are the columns that a trainer is given."""
        return [column.name for column in self.reference.schema.columns if column.role == "feature"]

    @cached_property
    def statistics(self) -> StatisticSet:
        """The statistics that measure `series`."""
        return StatisticSet(self.reference, self.fitted, self.series)

    @cached_property
    def form_reader(self) -> FormReader:
        """Measures the forms of windows."""
        return FormReader(self.reference, self.relations)
