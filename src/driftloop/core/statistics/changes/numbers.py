"""What moved most in a column of numbers: its middle, its spread, or else the share of its rows beyond some value."""

import math
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.profiling.columns.base import ColumnProfile
from driftloop.core.profiling.columns.numeric import NumericColumn, describe_bound
from driftloop.core.statistics.changes.wording import share_change, value_change

# The middle or the spread is quoted only if it accounts for this much of the largest gap between the distributions.
_EXPLAINED_SHARE = 0.5
_MIN_SPREAD_CHANGE = 0.05


class _Side(NamedTuple):
    """One of the two distributions."""

    at_or_below: Floats  # the share of its rows, for each cut
    middle: float
    sd: float


class _Comparison(NamedTuple):
    """Two distributions of a column, cut at its bins' edges, where their shares are exact."""

    name: str
    middle_name: str  # segments have no sketch, so their middle is the mean
    cuts: Floats
    before: _Side
    after: _Side

    @property
    def gaps(self) -> Floats:
        """For each cut, how much the share of rows above it rose."""
        return self.before.at_or_below - self.after.at_or_below

    @property
    def least_telling_gap(self) -> float:
        return _EXPLAINED_SHARE * float(np.abs(self.gaps).max())


def describe_numbers(column: NumericColumn, before: ColumnProfile, after: ColumnProfile, row: int) -> str | None:
    """The first of `_WORDINGS` that fits. `row` is the segment's place in the profiles."""
    has_sketches = row == 0 and before.sketch.count > 0 and after.sketch.count > 0
    sides = [_side(profile, row, has_sketches) for profile in (before, after)]
    comparison = _Comparison(column.name, "median" if has_sketches else "mean", column.edges, *sides)
    if not comparison.gaps.any():
        return None
    return next(filter(None, (wording(comparison) for wording in _WORDINGS)))


def _side(profile: ColumnProfile, row: int, has_sketch: bool) -> _Side:
    rows_up_to = profile.counts[row].cumsum()
    rows = int(rows_up_to[-1])
    middle = profile.sketch.quantile(0.5) if has_sketch else profile.mean[row]
    sd = math.sqrt(max(profile.squares[row], 0) / max(rows - 1, 1))
    return _Side(rows_up_to[:-1] / rows, float(middle), sd)


def _middle(comparison: _Comparison) -> str | None:
    """Rows crossed the middle, and few went the other way at any cut."""
    before, after = comparison.before, comparison.after
    gaps = comparison.gaps * np.sign(after.middle - before.middle)
    first, last = sorted(int(side.at_or_below.searchsorted(0.5)) for side in (before, after))
    around_the_middles = slice(max(first - 1, 0), last + 1)
    if not gaps[around_the_middles].max() >= comparison.least_telling_gap > -gaps.min():
        return None
    return f"the {comparison.middle_name} of {comparison.name} {value_change(before.middle, after.middle)}"


def _spread(comparison: _Comparison) -> str | None:
    """Rows moved outwards on both sides of the middle, or inwards on both, and the standard deviation agrees."""
    before, after = comparison.before, comparison.after
    if not abs(after.sd - before.sd) > _MIN_SPREAD_CHANGE * before.sd:
        return None
    gaps = comparison.gaps * np.sign(after.sd - before.sd)
    is_low = before.at_or_below + after.at_or_below < 1
    on_both_sides = min((-gaps[is_low]).max(initial=0), gaps[~is_low].max(initial=0))
    if on_both_sides < comparison.least_telling_gap:
        return None
    return f"the standard deviation of {comparison.name} {value_change(before.sd, after.sd)}"


def _share_beyond(comparison: _Comparison) -> str:
    """The cut at which the two differ most, and the side of it that had fewer rows."""
    cut = np.argmax(np.abs(comparison.gaps))
    before, after = comparison.before.at_or_below[cut], comparison.after.at_or_below[cut]
    above = bool(before >= 0.5)
    change = share_change(1 - before, 1 - after) if above else share_change(before, after)
    return f"the share of {comparison.name} {describe_bound(comparison.cuts[cut], above)} {change}"


_WORDINGS = (_middle, _spread, _share_beyond)
