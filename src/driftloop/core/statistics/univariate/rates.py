"""Shares of rows whose value is absent, unusable, or unlike anything in the reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Array, Bools, ratio
from driftloop.core.data.series import Family, MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import MAX_KNOWN_LEVELS, OVERFLOW_BINS
from driftloop.core.statistics.base import Statistic, WindowData


class _Rate(NamedTuple):
    metric: str
    family: Family
    cells: Bools
    counts: Array
    unit: float  # the least change in the rate that counts as an effect of 1
    side: int = 1
    store_on_alarm_only: bool = False
    compared: bool = True


class Rates(Statistic):
    """Every rate is out of all the rows."""

    def series(self) -> Iterator[Series]:
        reference = self.reference.profile
        for rate in self._rates(reference):
            shares = ratio(rate.counts, reference.seen)
            for segment, column, cell in self.named(rate.cells):
                unavailable_reason = self.reference.unavailable_reasons[cell[1]] if rate.compared else ""
                if rate.metric == "unseen_rate" and not self.schema.columns[cell[1]].all_known:
                    unavailable_reason = f"over {MAX_KNOWN_LEVELS:,} levels in the reference"
                center = shares[cell] if rate.metric != "repeat_rate" else np.nan
                yield Series(
                    segment, column, rate.metric, rate.family, "share", center,
                    unit=rate.unit, side=rate.side, store_on_alarm_only=rate.store_on_alarm_only, unavailable_reason=unavailable_reason,
                )  # fmt: skip

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        rows = observed.profile.seen
        for rate in self._rates(observed.profile):
            yield MetricValues.of(ratio(rate.counts, rows)[rate.cells], rows[rate.cells])

    def _rates(self, profile: Profile) -> list[_Rate]:
        schema, counts = self.schema, profile.counts
        first, last = schema.offsets[:-1], schema.offsets[1:] - 1
        place = np.arange(counts.shape[1])
        outside = np.minimum(place - first[schema.owner], last[schema.owner] - place) < OVERFLOW_BINS
        numeric, every = self.cells(schema.numeric), self.cells(by_segment=True)
        repeats = np.maximum.reduceat(counts * (place < last[schema.owner] - 1), first, axis=1)
        for position, (sketch, unseen) in enumerate(zip(profile.sketches, profile.unseen, strict=True)):
            repeats[0, position] = sketch.mode()[1] if sketch.count else max([repeats[0, position], *unseen.values()])
        return [
            _Rate("missing_rate", "quality", every, profile.missing, 0.2, side=0, compared=False),
            _Rate("nonfinite_rate", "quality", numeric, profile.nonfinite, 0.1, compared=False),
            _Rate(
                "invalid_rate", "quality", numeric, profile.invalid[None], 0.1, store_on_alarm_only=True, compared=False
            ),
            _Rate("unseen_rate", "range", self.cells(~schema.numeric), counts[:, last], 0.1),
            _Rate("out_of_range_rate", "range", numeric, schema.total(counts * outside), 0.2),
            _Rate(
                "extreme_rate", "quality", numeric, counts[:, first] + counts[:, last], 0.05, store_on_alarm_only=True
            ),
            # Rows that repeat the window's most common value: a stuck default shows here.
            _Rate("repeat_rate", "quality", self.cells(), np.maximum(repeats - 1, 0), 1.0, store_on_alarm_only=True),
        ]
