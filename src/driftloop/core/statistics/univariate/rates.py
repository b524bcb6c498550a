"""Data-quality rates."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Array, Ints, ratio
from driftloop.core.data.series import Family, Series
from driftloop.core.profiling.columns.base import MAX_KNOWN_LEVELS
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.columns.numeric_bins import OVERFLOW_BINS
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCell, ProfileCells
from driftloop.core.statistics.univariate import unseen_levels


class _Rate(NamedTuple):
    """One rate: which rows it counts, where, and how it is charted."""

    metric: str
    family: Family
    cells: ProfileCells
    count_rows: Callable[[Profile], Array]  # by segment and column
    unit: float  # the least change in the rate that counts as an effect of 1
    side: int = 1
    store_on_alarm_only: bool = False
    needs_reference_values: bool = True


class Rates(Statistic):
    """Detects values that are absent, unusable, stuck, or unlike anything in the reference.

    Formula: each rate is a number of rows / all the rows, with a value or not. The rows counted are:

        missing_rate        null or NaN; also for each segment
        nonfinite_rate      infinite
        invalid_rate        not a number, in a numeric column
        unseen_rate         a level that the reference does not have
        out_of_range_rate   outside the reference's range
        extreme_rate        far outside it, in the schema's outermost bins
        repeat_rate         repeats of the window's most common value; it can only warn

    Any new sample of a long-tailed column has some unseen levels. `unseen_levels` says how many to expect.

    >>> from driftloop.core.statistics.example import show
    >>> reference = {"age": [20, 30, 40, 50], "plan": ["free", "free", "pro", "pro"]}
    >>> window = {"age": [None, None, 35, 70], "plan": ["free", "pro", "pro", "team"]}
    >>> show("rates", reference, window, metrics=["missing_rate", "unseen_rate", "out_of_range_rate"])
    age missing_rate = 0.5
    plan missing_rate = 0
    plan unseen_rate = 0.25
    age out_of_range_rate = 0.25
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        schema = self.schema
        self._first_bins, self._last_bins = schema.offsets[:-1], schema.offsets[1:] - 1
        bins = np.arange(schema.offsets[-1])
        from_first, from_last = (
            bins - self._first_bins[schema.column_of_bin],
            self._last_bins[schema.column_of_bin] - bins,
        )
        self._is_overflow_bin = np.minimum(from_first, from_last) < OVERFLOW_BINS  # in a numeric column
        self._is_single_level_bin = from_last > 1  # in a categorical column, whose last two are rare and unseen levels
        self._categorical = dict(schema.columns_of(CategoricalColumn))
        self._rates = self._define_rates()

    def _define_rates(self) -> list[_Rate]:
        """The rates, in the order of their series."""
        numeric = ProfileCells(self.schema, self.schema.mask(NumericColumn))
        return [
            _Rate(
                metric="missing_rate",
                family="quality",
                cells=ProfileCells(self.schema, by_segment=True),
                count_rows=lambda profile: profile.missing,
                unit=0.2,
                side=0,
                needs_reference_values=False,
            ),
            _Rate(
                metric="nonfinite_rate",
                family="quality",
                cells=numeric,
                count_rows=lambda profile: profile.nonfinite,
                unit=0.1,
                needs_reference_values=False,
            ),
            _Rate(
                metric="invalid_rate",
                family="quality",
                cells=numeric,
                count_rows=lambda profile: profile.invalid[np.newaxis],
                unit=0.1,
                store_on_alarm_only=True,
                needs_reference_values=False,
            ),
            _Rate(
                metric="unseen_rate",
                family="range",
                cells=ProfileCells(self.schema, self.schema.mask(CategoricalColumn)),
                count_rows=lambda profile: profile.counts[:, self._last_bins],
                unit=0.1,
            ),
            _Rate(
                metric="out_of_range_rate",
                family="range",
                cells=numeric,
                count_rows=lambda profile: self.schema.sum_by_column(
                    np.where(self._is_overflow_bin, profile.counts[:1], 0)
                ),
                unit=0.2,
            ),
            _Rate(
                metric="extreme_rate",
                family="quality",
                cells=numeric,
                count_rows=lambda profile: profile.counts[:, self._first_bins] + profile.counts[:, self._last_bins],
                unit=0.05,
                store_on_alarm_only=True,
            ),
            _Rate(
                metric="repeat_rate",
                family="advisory",
                cells=ProfileCells(self.schema),
                count_rows=self._count_repeats,
                unit=1.0,
                store_on_alarm_only=True,
            ),
        ]

    def _count_repeats(self, profile: Profile) -> Ints:
        """The rows, after the first, that have each column's most common value."""
        level_counts = np.where(self._is_single_level_bin, profile.counts[0], 0)
        most_common = np.maximum.reduceat(level_counts, self._first_bins)
        for position, (sketch, unseen) in enumerate(zip(profile.sketches, profile.unseen, strict=True)):
            if sketch.count:  # a bin of numbers holds many values, so only the sketch can tell
                _, most_common[position] = sketch.mode()
            elif unseen:
                most_common[position] = max(most_common[position], *unseen.values())
        return np.maximum(most_common - 1, 0)[np.newaxis]

    def series(self) -> Iterator[Series]:
        """Each rate's series, centred on the reference's own rate."""
        profile = self.reference.profile
        for rate in self._rates:
            centers = ratio(rate.count_rows(profile), profile.counted)
            if rate.metric == "repeat_rate":  # it depends on the number of rows, so the pooled value is no guide
                centers[:] = np.nan
            for cell in rate.cells:
                series = Series(
                    segment=cell.segment,
                    column=cell.column,
                    metric=rate.metric,
                    family=rate.family,
                    noise="share",
                    center=centers[cell.at],
                    unit=rate.unit,
                    side=rate.side,
                    store_on_alarm_only=rate.store_on_alarm_only,
                    unavailable_reason=self._unavailable_reason(rate, cell),
                )
                yield self._expecting_new_levels(series, cell) if rate.metric == "unseen_rate" else series

    def _expecting_new_levels(self, series: Series, cell: ProfileCell) -> Series:
        column = self._categorical[cell.position]
        profile = self.reference.profile
        center = column.unseen_chance * float(ratio(profile.present[cell.at], profile.counted[cell.at]))
        return structs.replace(series, center=center, center_efficiency=unseen_levels.efficiency(column))

    def _unavailable_reason(self, rate: _Rate, cell: ProfileCell) -> str:
        if rate.metric == "unseen_rate" and not self._categorical[cell.position].all_known:
            return f"over {MAX_KNOWN_LEVELS:,} levels in the reference"
        return self.reference.unavailable_reasons[cell.position] if rate.needs_reference_values else ""

    def measure(self, data: WindowData) -> Iterator[Block]:
        rows = data.profile.counted
        for rate in self._rates:
            rates = ratio(rate.count_rows(data.profile), rows)
            if rate.metric == "unseen_rate" and data.in_reference:
                for position, column in self._categorical.items():
                    rates[0, position] += unseen_levels.share_in_no_other_window(column, data)
            yield rate.cells.block(rate.metric, rates, rows)
