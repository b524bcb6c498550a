"""Demographic parity, the one measure of fairness that needs no labels."""

from collections.abc import Iterator

from driftloop.core.data.series import Series
from driftloop.core.data.values import class_name
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.statistics.base import Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.outputs import fairness
from driftloop.core.statistics.outputs.fairness import Proportion
from driftloop.core.tasks.metrics import Metric
from driftloop.core.tasks.target import is_positive


class Parity(Statistic):
    """Detects a binary model that predicts the positive class more, or less, often for a protected group.

    Formula: `demographic_parity` = the group's share of positive predictions - the share among all other rows.

    >>> from driftloop.core.data.settings import MeasurementSettings
    >>> from driftloop.core.statistics.example import show
    >>> sex = ["f", "f", "m", "m"]
    >>> reference = {"sex": sex, "prediction": ["yes", "no", "yes", "no"]}
    >>> window = {"sex": sex, "prediction": ["yes", "no", "yes", "yes"]}
    >>> show("parity", reference, window, settings=MeasurementSettings(groups=("sex",), positive="yes"))
    sex=f prediction demographic_parity = -0.5
    sex=m prediction demographic_parity = 0.5
    """

    def series(self) -> Iterator[Series]:
        for segment, column, gap in self._gaps(self.reference.profile):
            yield fairness.series(segment, column, gap, self.reference.settings.max_gap)

    def measure(self, data: WindowData) -> Iterator[Block]:
        for segment, column, gap in self._gaps(data.profile):
            yield Block.single((segment, column, gap.name), gap.value, fairness.effective_rows(gap))

    def _gaps(self, profile: Profile) -> Iterator[tuple[str, str, Metric]]:
        """Each group's segment, the name of the column of predictions, and the group's gap."""
        schema, settings = self.schema, self.reference.settings
        if not settings.positive or not settings.groups:
            return
        for position, column in schema.columns_of(CategoricalColumn):
            if column.role != "prediction":
                continue
            counts = profile.counts[:, schema.bins(position)]
            positives = counts[:, _positive_bins(column, settings.positive)].sum(axis=1)
            rows = profile.present[:, position]
            overall = Proportion(positives[0], rows[0])
            for segment in schema.segments_of(settings.groups):
                index = schema.segments.index(segment)
                group = Proportion(positives[index], rows[index])
                yield segment, column.name, fairness.rate_gap("demographic_parity", group, overall)


def _positive_bins(column: CategoricalColumn, positive: str) -> list[int]:
    """Which of the two most common predictions is the positive class."""
    return [index for index, level in enumerate(column.levels[:2]) if is_positive(class_name(level) or "", positive)]
