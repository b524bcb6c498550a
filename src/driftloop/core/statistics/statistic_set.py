"""Fits a set of statistics, and measures windows with them."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Key, MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics import registry
from driftloop.core.statistics.base import Fitted, Resources, WindowData


def fit(
    names: Iterable[str], reference: Reference, sample: Chunk, resources: Resources | None = None
) -> dict[str, Fitted]:
    return {name: registry.statistic(name).fit(reference, sample, resources) for name in dict.fromkeys(names)}


class StatisticSet:
    """Given a stored baseline's series, it reports exactly those, in their order, whatever the code declares today."""

    def __init__(self, reference: Reference, fitted: Mapping[str, Fitted], series: list[Series] | None = None) -> None:
        self._statistics = [registry.statistic(name)(reference, state) for name, state in fitted.items()]
        declared = [one for statistic in self._statistics for one in statistic.series()]
        # A new model version, id or date is news, not drift.
        bystanders = {column.name for column in reference.schema.columns if column.role in ("version", "identifier")}
        self.series = series or [
            replace(one, family="none", limit=np.nan)
            if one.column in bystanders and one.metric != "missing_rate"
            else one
            for one in declared
        ]
        place = {one.key: index for index, one in enumerate(declared)}
        self._order = np.array([place.get(one.key, -1) for one in self.series], int)
        self._blind = np.array([bool(one.unavailable_reason) for one in self.series], bool)

    def measure(self, observed: WindowData) -> MetricValues:
        parts = [part for statistic in self._statistics for part in statistic.measure(observed)]
        joined = MetricValues.join([*parts, MetricValues.of(np.nan, 0)])
        values = np.where(self._blind, np.nan, joined.values[self._order])
        p_values = np.where(np.isnan(values), np.nan, joined.p_values[self._order])
        noted = np.flatnonzero(np.isin(self._order, list(joined.notes))).tolist() if joined.notes else []
        return MetricValues(
            values, joined.sizes[self._order], p_values, {at: joined.notes[self._order[at]] for at in noted}
        )


def compare_profiles(reference: Reference, profile: Profile) -> dict[Key, float]:
    """The distances and changes in moments from any profile to another on the same grid."""
    statistics = StatisticSet(reference, {key: {} for key in ("divergences", "distances", "moments")})
    values = statistics.measure(WindowData(profile, Chunk.empty())).values
    return dict(zip((one.key for one in statistics.series), values.tolist(), strict=True))


between = compare_profiles  # OLD-API
