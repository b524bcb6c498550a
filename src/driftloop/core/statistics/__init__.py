"""The registry of statistics. A new one is a module, a line here and a test."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from driftloop.core.reference import Reference
from driftloop.core.series import Readings, Series
from driftloop.core.statistics.base import Fitted, Observed, Statistic
from driftloop.core.statistics.buckets import Buckets
from driftloop.core.statistics.correlations import Correlations
from driftloop.core.statistics.distances import Distances
from driftloop.core.statistics.divergences import Divergences
from driftloop.core.statistics.moments import Moments
from driftloop.core.statistics.ranks import Ranks
from driftloop.core.statistics.rates import Rates
from driftloop.core.statistics.shares import Shares
from driftloop.core.statistics.volume import Volume

REGISTRY: dict[str, type[Statistic]] = {
    "volume": Volume,
    "rates": Rates,
    "moments": Moments,
    "shares": Shares,
    "buckets": Buckets,
    "divergences": Divergences,
    "distances": Distances,
    "ranks": Ranks,
    "correlations": Correlations,
}
UNIVARIATE: dict[str, Fitted] = {name: {} for name, statistic in REGISTRY.items() if not statistic.needs_sample}


class Meter:
    """Measures windows with a set of fitted statistics.

    Given a stored baseline's series, it reports exactly those, in their order, whatever the code declares today.
    """

    def __init__(self, reference: Reference, fitted: Mapping[str, Fitted], series: list[Series] | None = None) -> None:
        self._statistics = [REGISTRY[name](reference, state) for name, state in fitted.items()]
        declared = [one for statistic in self._statistics for one in statistic.series()]
        # A new model version, id or date is news, not drift.
        bystanders = {column.name for column in reference.grid.columns if column.role in ("version", "identifier")}
        self.series = series or [
            replace(one, family="none") if one.column in bystanders and one.metric != "missing_rate" else one
            for one in declared
        ]
        place = {one.key: index for index, one in enumerate(declared)}
        self._order = np.array([place.get(one.key, -1) for one in self.series], int)
        self._blind = np.array([bool(one.blind) for one in self.series], bool)

    def measure(self, observed: Observed) -> Readings:
        parts = [part for statistic in self._statistics for part in statistic.measure(observed)]
        joined = Readings.join([*parts, Readings.of(np.nan, 0)])
        values = np.where(self._blind, np.nan, joined.values[self._order])
        return Readings(
            values, joined.sizes[self._order], np.where(np.isnan(values), np.nan, joined.p_values[self._order])
        )
