"""What moved most in a column of levels: one level, which may be new, or all the new levels together."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.formatting import format_share
from driftloop.core.profiling.columns.base import ColumnProfile
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.statistics.changes.wording import share_change
from driftloop.core.statistics.common import two_sample_size

_CLEAR_Z = 4.0  # a level's change is not chance beyond this, even among a thousand levels
_SPREAD_OUT = 2.0  # a change is spread over levels if it is at least this many times the largest level's
_BEYOND_CHANCE = 1.25  # times the share of rows that would seem to move between two samples of one distribution


class _Shares(NamedTuple):
    """Each level's share of the rows with a value, on both sides."""

    names: list[str]
    before: Floats
    after: Floats
    is_exact: list[bool]  # false where a side's share is only an upper bound
    size: float  # as `two_sample_size`

    @property
    def change(self) -> Floats:
        return self.after - self.before


def describe_levels(column: CategoricalColumn, before: ColumnProfile, after: ColumnProfile, row: int) -> str | None:
    """The level that moved most, and how much moved in all if that is much more. `row` is the segment's place."""
    shares = _level_shares(column, before, after, row)
    moved_most = _moved_most(shares)
    largest_change = abs(shares.change[moved_most])
    if clause := _new_levels(column, before, after, row, largest_change):
        return clause
    if not largest_change:
        return None
    level = shares.names[moved_most]
    subject = f"the new level {level}" if level in after.unseen and not shares.before[moved_most] else level
    change = share_change(shares.before[moved_most], shares.after[moved_most])
    if not shares.is_exact[moved_most]:
        before_bound = " from " if shares.change[moved_most] > 0 else " to "
        change = change.replace(before_bound, f"{before_bound}at most ")
    clause = f"the share of {subject} in {column.name} {change}"
    moved = _moved_in_all(before, after, row, shares.size)
    if moved < _SPREAD_OUT * largest_change:
        return clause
    return f"{clause}, and in all {format_share(moved)} of rows moved between its levels"


def _level_shares(column: CategoricalColumn, before: ColumnProfile, after: ColumnProfile, row: int) -> _Shares:
    """The levels that have a bin, and then those that the profiles name, which they do only over all rows."""
    names = column.levels[: column.rare_bin]
    rows = [profile.counts[row, : column.rare_bin].tolist() for profile in (before, after)]
    is_exact = [True] * len(names)
    shared_bins = {column.rare_bin: (before.rare, after.rare), column.unseen_bin: (before.unseen, after.unseen)}
    for shared_bin, listings in shared_bins.items() if row == 0 else ():
        levels = list(listings[0] | listings[1])
        names += levels
        bounds = [
            _most_of_unlisted(listed, profile.counts[0, shared_bin])
            for listed, profile in zip(listings, (before, after), strict=True)
        ]
        for side, listed, bound in zip(rows, listings, bounds, strict=True):
            side += [listed.get(level, bound) for level in levels]
        is_exact += [
            all(level in listed or not bound for listed, bound in zip(listings, bounds, strict=True))
            for level in levels
        ]
    totals = before.counts[row].sum(), after.counts[row].sum()
    size = float(two_sample_size(*totals))
    return _Shares(names, ratio(rows[0], totals[0]), ratio(rows[1], totals[1]), is_exact, size)


def _most_of_unlisted(listed: dict[str, int], rows_in_bin: int) -> int:
    """The most rows that a level can have if it is not among those listed, which are a bin's commonest."""
    return min([rows_in_bin - sum(listed.values()), *listed.values()])


def _moved_most(shares: _Shares) -> int:
    """The largest change that is clearly not chance, or else the clearest. Of two equal ones, the rise."""
    # Cohen's h: on this scale, sampling noise is the same at any share.
    effect = 2 * (np.arcsin(np.sqrt(shares.after)) - np.arcsin(np.sqrt(shares.before)))
    z = np.abs(effect) * np.sqrt(shares.size)
    is_clear = (z >= _CLEAR_Z) | np.isclose(z, z.max())
    sizes = np.where(is_clear, np.abs(shares.change), 0)
    largest = np.flatnonzero(np.isclose(sizes, sizes.max()))
    return int(largest[np.argmax(shares.change[largest])])


def _new_levels(
    column: CategoricalColumn, before: ColumnProfile, after: ColumnProfile, row: int, largest_change: float
) -> str | None:
    """The clause for levels that the reference lacks, if together they moved much more than any one level."""
    was, now = (profile.counts[row, column.unseen_bin] / profile.counts[row].sum() for profile in (before, after))
    # The reference itself has no new levels, though any other sample of a long tail has some.
    by_chance = 0 if was else column.unseen_chance
    excess = max(now - by_chance, 0) - was
    noise = np.sqrt(max(was, by_chance) / two_sample_size(before.counts[row].sum(), after.counts[row].sum()))
    if abs(excess) <= max(_SPREAD_OUT * largest_change, _CLEAR_Z * noise):
        return None
    examples = list(after.unseen if now > was else before.unseen) if row == 0 else []
    such_as = f", such as {examples[0]}," if examples else ""
    expected = f", where chance would give about {format_share(by_chance)}" if by_chance else ""
    return f"the share of new levels in {column.name}{such_as} {share_change(was, now)}{expected}"


def _moved_in_all(before: ColumnProfile, after: ColumnProfile, row: int, size: float) -> float:
    """The total variation distance between the bins' shares, or 0 if chance alone would give nearly as much."""
    was, now = (profile.counts[row] / profile.counts[row].sum() for profile in (before, after))
    distance = float(np.abs(now - was).sum() / 2)
    # The mean absolute value of a normal variable is its standard deviation times sqrt(2 / pi).
    by_chance = np.sqrt((was + now) / 2 / size).sum() * np.sqrt(2 / np.pi) / 2
    return distance if distance > _BEYOND_CHANCE * by_chance else 0.0
