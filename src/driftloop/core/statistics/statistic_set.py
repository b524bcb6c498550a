"""Fits a set of statistics, and measures windows with them."""

from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import structs

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Key, MetricValues, Note, Series
from driftloop.core.profiling.columns import hidden_numbers
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.statistics import registry
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import BlockCollector

# Appended to every window's values, for the stored series that no statistic declares any more.
_UNDECLARED = MetricValues.of(np.nan, 0)
_UNDECLARED_POSITION = -1
_SIGNS_OF_A_BROKEN_COLUMN = ("missing_rate", "nonfinite_rate", "invalid_rate", "schema_skew", "mismatch_rate")


def fit(
    names: Iterable[str], reference: Reference, sample: Chunk, resources: Resources | None = None
) -> dict[str, Fitted]:
    """Fit each named statistic once. The result is what a baseline stores, and what `StatisticSet` is built from."""
    return {name: registry.statistic(name).fit(reference, sample, resources) for name in dict.fromkeys(names)}


class StatisticSet:
    """Measures windows with several fitted statistics, giving one value for each of `series`.

    Given a stored baseline's series, it reports exactly those, in their order, whatever the statistics declare today.
    Each statistic's values are checked against its own series, so a faulty one raises `SeriesMismatchError` and can
    never shift another's.
    """

    def __init__(self, reference: Reference, fitted: Mapping[str, Fitted], series: list[Series] | None = None) -> None:
        self._statistics: list[tuple[Statistic, BlockCollector]] = []
        declared: list[Series] = []
        declared_keys: list[Key] = []
        for name, state in fitted.items():
            statistic = registry.statistic(name)(reference, state)
            own_series = list(statistic.series())
            own_keys = [each.key for each in own_series]
            self._statistics.append((statistic, BlockCollector(name, own_keys)))
            declared += own_series
            declared_keys += own_keys

        declared = _without_hidden_numbers(declared, reference.schema)
        self.series = series or _silence_expected_changes(declared, reference.schema)
        keys = [each.key for each in series] if series else declared_keys
        position_of = {key: position for position, key in enumerate(declared_keys)}
        # Where each of `series` is among the declared ones.
        self._sources = np.array([position_of.get(key, _UNDECLARED_POSITION) for key in keys], int)
        self._is_unavailable = np.array([bool(each.unavailable_reason) for each in self.series], bool)
        # A stored series may be older than the hiding of its column.
        is_hidden = np.array([each.unavailable_reason == hidden_numbers.UNAVAILABLE_REASON for each in declared], bool)
        self._is_unavailable |= np.append(is_hidden, False)[self._sources]

    def measure(self, data: WindowData) -> MetricValues:
        """The window's value of each of `series`."""
        parts = [collector.collect(statistic.measure(data)) for statistic, collector in self._statistics]
        measured = MetricValues.join([*parts, _UNDECLARED])
        values = np.where(self._is_unavailable, np.nan, measured.values[self._sources])
        return MetricValues(
            values=values,
            sizes=measured.sizes[self._sources],
            p_values=np.where(np.isnan(values), np.nan, measured.p_values[self._sources]),
            notes=self._reorder_notes(measured.notes),
        )

    def _reorder_notes(self, notes: dict[int, Note]) -> dict[int, Note]:
        if not notes:
            return {}
        noted = np.flatnonzero(np.isin(self._sources, list(notes)))
        return {position: notes[self._sources[position]] for position in noted.tolist()}


def _without_hidden_numbers(declared: list[Series], schema: ProfileSchema) -> list[Series]:
    hidden = {column.name for _, column in schema.columns_of(NumericColumn) if column.hidden}
    return [
        Series(
            segment=each.segment,
            column=each.column,
            metric=each.metric,
            unavailable_reason=hidden_numbers.UNAVAILABLE_REASON,
        )
        if each.column in hidden and hidden_numbers.NEEDS_NUMBERS.fullmatch(each.metric)
        else each
        for each in declared
    ]


def _silence_expected_changes(declared: list[Series], schema: ProfileSchema) -> list[Series]:
    """A new model version, id or month is not drift, so such a column may alarm only for being broken.

    A segment of a calendar column holds all of a window's rows or none, and so tells nothing that they do not.
    """
    calendar = [column.name for column in schema.columns if column.calendar]
    naming = {column.name for column in schema.columns if column.role in ("version", "identifier")}
    calendar_segments = set(schema.segments_of(calendar))

    def is_silenced(series: Series) -> bool:
        if series.segment in calendar_segments:
            return True
        if series.column in naming:
            return series.metric != "missing_rate"
        return series.column in calendar and series.metric not in _SIGNS_OF_A_BROKEN_COLUMN

    return [structs.replace(each, family="none", limit=np.nan) if is_silenced(each) else each for each in declared]


def compare_profiles(reference: Reference, profile: Profile) -> dict[Key, float]:
    """The divergences, distances and moments of a profile against any reference that has the same schema."""
    statistics = StatisticSet(reference, {name: {} for name in ("divergences", "distances", "moments")})
    values = statistics.measure(WindowData(profile, Chunk.empty())).values
    return {series.key: value for series, value in zip(statistics.series, values.tolist(), strict=True)}
