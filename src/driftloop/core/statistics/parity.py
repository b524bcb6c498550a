"""Demographic parity: each group's rate of positive predictions, less that of all other rows. It needs no labels."""

from collections.abc import Iterator

from driftloop.core.labels import fairness
from driftloop.core.labels.performance import Metric
from driftloop.core.labels.target import is_positive
from driftloop.core.profile import Profile
from driftloop.core.series import Readings, Series
from driftloop.core.statistics.base import Observed, Statistic
from driftloop.core.values import class_name


class Parity(Statistic):
    def series(self) -> Iterator[Series]:
        for segment, column, gap in self._gaps(self.reference.profile):
            yield fairness.series(segment, column, gap, self.reference.setup.max_gap)

    def measure(self, observed: Observed) -> Iterator[Readings]:
        return (fairness.reading(gap) for _, _, gap in self._gaps(observed.profile))

    def _gaps(self, profile: Profile) -> Iterator[tuple[str, str, Metric]]:
        setup, grid = self.reference.setup, self.grid
        for position, column in enumerate(grid.columns):
            if column.role == "prediction" and setup.positive:
                bins = [
                    at
                    for at, name in enumerate(column.levels[:2])
                    if is_positive(class_name(name) or "", setup.positive)
                ]
                chosen, rows = profile.counts[:, grid.bins(position)][:, bins].sum(1), profile.present[:, position]
                for segment in grid.segments_of(setup.groups):
                    at = grid.segments.index(segment)
                    yield (
                        segment,
                        column.name,
                        fairness.gap("demographic_parity", chosen[at], rows[at], chosen[0], rows[0]),
                    )
