"""Shares and counts of a categorical column's levels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Ints, ratio
from driftloop.core.data.series import Series
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCell, ProfileCells

# How many of a column's most common levels get a series of their own.
MAX_CHARTED_LEVELS = 30  # of a feature
_MAX_CHARTED_CLASSES = 200  # of an output or a label
_MAX_CHARTED_BY_ROLE = {"feature": MAX_CHARTED_LEVELS, "identifier": 0}


def has_many_levels(column: CategoricalColumn) -> bool:
    """Is it a feature with levels that get no series here? `ManyLevels` watches those."""
    return column.can_drift and len(column.levels) > MAX_CHARTED_LEVELS


class _Share(NamedTuple):
    """The share of a cell's rows that lie in a run of the profile's bins."""

    cell: ProfileCell
    level: str | None  # None for all the reference's levels that have no series of their own
    first_bin: int
    end_bin: int

    @property
    def metric(self) -> str:
        return "other_share" if self.level is None else f"share:{self.level}"


class Shares(Statistic):
    """Detects a change in the mix of a categorical column's levels, or of a model's classes.

    Formula: `count:<level>` = the rows with that level, and `share:<level>` = that count / the rows with any value.
    Shares are also charted for each segment. `other_share` is of the reference's levels beyond the most common. A
    feature's is only reported: the levels that were commonest in the reference were partly lucky, so it always rises.

    >>> from driftloop.core.statistics.example import show
    >>> show("shares", reference={"plan": ["free", "pro"]}, window={"plan": ["free", "pro", "pro", "pro", None]})
    plan share:free = 0.25
    plan share:pro = 0.75
    plan count:free = 1
    plan count:pro = 3
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        cells = ProfileCells(self.schema, self.schema.mask(CategoricalColumn), by_segment=True)
        columns = dict(self.schema.columns_of(CategoricalColumn))
        shares = [share for cell in cells for share in self._shares_of(cell, columns[cell.position])]
        self._share_keys = tuple((share.cell.segment, share.cell.column, share.metric) for share in shares)
        indices = np.array([(*share.cell.at, share.first_bin, share.end_bin) for share in shares], int)
        self._segment_rows, self._positions, self._first_bins, self._end_bins = indices.reshape(-1, 4).T
        # Counts are reported only for single levels, over all rows.
        counted = [index for index, share in enumerate(shares) if share.level is not None and not share.cell.segment]
        self._count_keys = tuple(("", shares[index].cell.column, f"count:{shares[index].level}") for index in counted)
        self._counted = np.array(counted, int)

    def _shares_of(self, cell: ProfileCell, column: CategoricalColumn) -> Iterator[_Share]:
        offset = self.schema.offsets[cell.position]
        charted = column.levels[: _MAX_CHARTED_BY_ROLE.get(column.role, _MAX_CHARTED_CLASSES)]
        for bin_index, level in enumerate(charted, start=offset):
            yield _Share(cell, level, first_bin=bin_index, end_bin=bin_index + 1)
        if len(column.levels) > len(charted):
            yield _Share(cell, None, first_bin=offset + len(charted), end_bin=offset + column.rare_bin + 1)

    def series(self) -> Iterator[Series]:
        """The shares, which are charted, and then the counts, which are only reported."""
        centers = ratio(*self._counts(self.reference.profile))
        many_levelled = {
            column.name for _, column in self.schema.columns_of(CategoricalColumn) if has_many_levels(column)
        }
        for (segment, column, metric), center in zip(self._share_keys, centers, strict=True):
            yield Series(
                segment=segment,
                column=column,
                metric=metric,
                family="none" if metric == "other_share" and column in many_levelled else "share",
                noise="share",
                center=center,
                unit=0.1,
                store_on_alarm_only=bool(segment),
            )
        for segment, column, metric in self._count_keys:
            yield Series(segment=segment, column=column, metric=metric)

    def measure(self, data: WindowData) -> Iterator[Block]:
        counts, rows = self._counts(data.profile)
        yield Block(keys=self._share_keys, values=ratio(counts, rows), sizes=rows)
        yield Block(keys=self._count_keys, values=counts[self._counted], sizes=rows[self._counted])

    def _counts(self, profile: Profile) -> tuple[Ints, Ints]:
        """For each share, the rows in its bins and the rows with any value in its cell."""
        rows_before = np.pad(np.cumsum(profile.counts, axis=1), ((0, 0), (1, 0)))
        counts = rows_before[self._segment_rows, self._end_bins] - rows_before[self._segment_rows, self._first_bins]
        return counts, profile.present[self._segment_rows, self._positions]
