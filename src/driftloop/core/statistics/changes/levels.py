"""What moved most in a column of levels: one level, which may be new, or all the new levels together."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import ratio
from driftloop.core.data.formatting import format_share, format_share_pair
from driftloop.core.privacy import hashing
from driftloop.core.profiling.columns.base import ColumnProfile
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.statistics.changes.wording import share_change
from driftloop.core.statistics.level_tests import LevelRows, level_z

_CLEAR_Z = 4.0  # a level's change is not chance beyond this, even among a thousand levels
_NEARLY_AS_CLEAR = 0.7  # times the largest z
_MUCH_MORE = 2.0  # times the largest change of one level


class _Side(NamedTuple):
    """Some levels' rows in one profile."""

    rows: list[int]
    is_bound: list[bool]  # the profile does not name the level, so it has at most that many


def describe_levels(column: CategoricalColumn, before: ColumnProfile, after: ColumnProfile, row: int) -> str | None:
    """The level that moved most, and how much moved in all if that is much more. `row` is the segment's place."""
    # Profiles name the commonest rare and unseen levels, but only over all rows.
    rare, unseen = (list(before.rare | after.rare), list(before.unseen | after.unseen)) if row == 0 else ([], [])
    names = [*column.levels[: column.rare_bin], *rare, *unseen]
    if not names:
        return None
    was, now = (_side(column, profile, row, rare, unseen) for profile in (before, after))
    rows = LevelRows(np.array(now.rows), np.array(was.rows), after.counts[row].sum(), before.counts[row].sum())
    level = _moved_most(rows)
    shares = was.rows[level] / rows.reference_total, now.rows[level] / rows.window_total
    largest_change = abs(shares[1] - shares[0])
    if clause := _new_levels(column, before, after, row, _MUCH_MORE * largest_change, rows.size):
        return clause
    if not largest_change:
        return None
    subject = hashing.in_words(names[level])
    if names[level] in unseen and not shares[0]:
        subject = "one new level" if hashing.is_hashed(names[level]) else f"the new level {names[level]}"
    clause = f"the share of {subject} in {column.name} {_change(shares, was.is_bound[level], now.is_bound[level])}"
    moved, by_chance = _moved_in_all(before, after, row, rows.size)
    if moved < max(_MUCH_MORE * largest_change, by_chance + largest_change):
        return clause
    return f"{clause}, and in all {format_share(moved)} of rows moved between its levels"


def _side(column: CategoricalColumn, profile: ColumnProfile, row: int, rare: list[str], unseen: list[str]) -> _Side:
    """The levels that have a bin, and then those rare and unseen ones."""
    side = _Side(profile.counts[row, : column.rare_bin].tolist(), [False] * column.rare_bin)
    shared_bins = (rare, profile.rare, column.rare_bin), (unseen, profile.unseen, column.unseen_bin)
    for levels, named, shared_bin in shared_bins:
        unnamed_rows = int(profile.counts[0, shared_bin]) - sum(named.values())
        most_of_unnamed = min([unnamed_rows, *named.values()])
        side.rows.extend(named.get(level, most_of_unnamed) for level in levels)
        side.is_bound.extend(level not in named and most_of_unnamed > 0 for level in levels)
    return side


def _moved_most(rows: LevelRows) -> int:
    """The level whose share changed most, of those where that is least likely to be chance. Of two alike, the riser."""
    # A level that holds most of the rows has less room to vary than `level_z` allows it.
    others_share = 1 - rows.both / (rows.window_total + rows.reference_total)
    z = ratio(np.abs(level_z(rows)), np.sqrt(np.maximum(others_share, 0)), 0)
    changes = rows.window / rows.window_total - rows.reference / rows.reference_total
    sizes = np.where(z >= min(_CLEAR_Z, _NEARLY_AS_CLEAR * z.max()), np.abs(changes), 0)
    largest = np.flatnonzero(np.isclose(sizes, sizes.max()))
    return int(largest[np.argmax(changes[largest])])


def _change(shares: tuple[float, float], is_before_a_bound: bool, is_after_a_bound: bool) -> str:
    before, after = format_share_pair(*shares)
    if is_before_a_bound:
        return f"went from at most {before} to {after}"
    if is_after_a_bound:
        return f"went from {before} to at most {after}"
    return share_change(*shares)


def _new_levels(
    column: CategoricalColumn, before: ColumnProfile, after: ColumnProfile, row: int, least_change: float, size: float
) -> str | None:
    """The clause for all the levels that the reference lacks, if their share clearly changed by more than that."""
    was, now = (profile.counts[row, column.unseen_bin] / profile.counts[row].sum() for profile in (before, after))
    # The reference itself has no new levels, though any other sample of a long tail has some.
    by_chance = 0 if was else column.unseen_chance
    change = max(now - by_chance, 0) - was
    if abs(change) <= max(least_change, _CLEAR_Z * np.sqrt(max(was, by_chance) / size)):
        return None
    examples = hashing.examples(after.unseen if now > was else before.unseen) if row == 0 else []
    such_as = f", such as {examples[0]}," if examples else ""
    expected = f", where chance would give about {format_share(by_chance)}" if by_chance else ""
    return f"the share of new levels in {column.name}{such_as} {share_change(was, now)}{expected}"


def _moved_in_all(before: ColumnProfile, after: ColumnProfile, row: int, size: float) -> tuple[float, float]:
    """The total variation distance between the bins' shares, and what two samples of one distribution would show."""
    was, now = (profile.counts[row] / profile.counts[row].sum() for profile in (before, after))
    standard_errors = np.sqrt((was + now) / 2 / size)
    # The mean absolute value of a normal variable is its standard deviation times sqrt(2 / pi).
    return float(np.abs(now - was).sum() / 2), float(standard_errors.sum() * np.sqrt(2 / np.pi) / 2)
