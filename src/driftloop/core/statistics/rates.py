"""Shares of rows whose value is absent, unusable, or unlike anything in the reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from driftloop.core.arrays import Array, Bools, ratio
from driftloop.core.grid import MAX_KNOWN_LEVELS, OUTSIDE
from driftloop.core.profile import Profile
from driftloop.core.series import Family, Readings, Series
from driftloop.core.statistics.base import Observed, Statistic


class _Rate(NamedTuple):
    metric: str
    family: Family
    cells: Bools
    counts: Array
    unit: float  # the least change in the rate that counts as an effect of 1
    side: int = 1
    quiet: bool = False
    compared: bool = True


class Rates(Statistic):
    """Every rate is out of all the rows."""

    def series(self) -> Iterator[Series]:
        reference = self.reference.profile
        for rate in self._rates(reference):
            shares = ratio(rate.counts, reference.seen)
            for segment, column, cell in self.named(rate.cells):
                blind = self.reference.blind[cell[1]] if rate.compared else ""
                if rate.metric == "unseen_rate" and not self.grid.columns[cell[1]].all_known:
                    blind = f"over {MAX_KNOWN_LEVELS:,} levels in the reference"
                center = shares[cell] if rate.metric != "repeat_rate" else np.nan
                yield Series(
                    segment, column, rate.metric, rate.family, "share", center,
                    unit=rate.unit, side=rate.side, quiet=rate.quiet, blind=blind,
                )  # fmt: skip

    def measure(self, observed: Observed) -> Iterator[Readings]:
        rows = observed.profile.seen
        for rate in self._rates(observed.profile):
            yield Readings.of(ratio(rate.counts, rows)[rate.cells], rows[rate.cells])

    def _rates(self, profile: Profile) -> list[_Rate]:
        grid, counts = self.grid, profile.counts
        first, last = grid.offsets[:-1], grid.offsets[1:] - 1
        place = np.arange(counts.shape[1])
        outside = np.minimum(place - first[grid.owner], last[grid.owner] - place) < OUTSIDE
        numeric, every = self.cells(grid.numeric), self.cells(by_segment=True)
        repeats = np.maximum.reduceat(counts * (place < last[grid.owner] - 1), first, axis=1)
        for position, (summary, unseen) in enumerate(zip(profile.summaries, profile.unseen, strict=True)):
            repeats[0, position] = summary.mode()[1] if summary.count else max([repeats[0, position], *unseen.values()])
        return [
            _Rate("missing_rate", "quality", every, profile.missing, 0.2, side=0, compared=False),
            _Rate("nonfinite_rate", "quality", numeric, profile.nonfinite, 0.1, compared=False),
            _Rate("invalid_rate", "quality", numeric, profile.invalid[None], 0.1, quiet=True, compared=False),
            _Rate("unseen_rate", "range", self.cells(~grid.numeric), counts[:, last], 0.1),
            _Rate("out_of_range_rate", "range", numeric, grid.total(counts * outside), 0.2),
            _Rate("extreme_rate", "quality", numeric, counts[:, first] + counts[:, last], 0.05, quiet=True),
            # Rows that repeat the window's most common value: a stuck default shows here.
            _Rate("repeat_rate", "quality", self.cells(), np.maximum(repeats - 1, 0), 1.0, quiet=True),
        ]
