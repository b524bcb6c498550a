"""Demographic parity: each group's rate of positive predictions, less that of all other rows. It needs no labels."""

from collections.abc import Iterator

from driftloop.core.data.series import MetricValues, Series
from driftloop.core.data.values import class_name
from driftloop.core.profiling.profile import Profile
from driftloop.core.statistics.base import Statistic, WindowData
from driftloop.core.statistics.outputs import fairness
from driftloop.core.tasks.metrics import Metric
from driftloop.core.tasks.target import is_positive


class Parity(Statistic):
    def series(self) -> Iterator[Series]:
        for segment, column, gap in self._gaps(self.reference.profile):
            yield fairness.series(segment, column, gap, self.reference.settings.max_gap)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        return (fairness.reading(gap) for _, _, gap in self._gaps(observed.profile))

    def _gaps(self, profile: Profile) -> Iterator[tuple[str, str, Metric]]:
        settings, schema = self.reference.settings, self.schema
        for position, column in enumerate(schema.columns):
            if column.role == "prediction" and settings.positive:
                bins = [
                    at
                    for at, name in enumerate(column.levels[:2])
                    if is_positive(class_name(name) or "", settings.positive)
                ]
                chosen, rows = profile.counts[:, schema.bins(position)][:, bins].sum(1), profile.present[:, position]
                for segment in schema.segments_of(settings.groups):
                    at = schema.segments.index(segment)
                    yield (
                        segment,
                        column.name,
                        fairness.gap("demographic_parity", chosen[at], rows[at], chosen[0], rows[0]),
                    )
