"""The names by which a column's values are stored and shown. A personal value has a salted hash in place of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat

import numpy as np

from driftloop.core.data.arrays import Array, Ints
from driftloop.core.data.values import is_placeholder
from driftloop.core.privacy import hashing
from driftloop.core.privacy.personal_columns import levels_are_personal
from driftloop.core.privacy.personal_values import ValueRule, is_personal, is_personal_anywhere, is_sentence, rule_for
from driftloop.core.profiling.columns.base import ColumnRecord

UNKNOWN_RANK, MISSING_RANK = -1, -2

# The values of these roles are matched between columns, so a hidden one is named by its hash and not by its rank.
MATCHED_ROLES = ("label", "prediction", "version")

_MIN_CATEGORY_ROWS = 5  # a sentence on fewer of the reference's rows is taken for free text
_MIN_STRAYS = 20
_MAX_ROWS_PER_STRAY = 5  # on average


def hide_levels(record: ColumnRecord, salt: str, hide_all: bool = False) -> ColumnRecord:
    """The record with its personal levels hidden, or all of them. Those that are hidden already stay as they are.

    Nothing at all is kept of an identifier's levels, since they never come back.
    """
    levels = list(record.levels)
    hidden = record.hidden or record.role == "identifier"
    if record.role not in MATCHED_ROLES and not hidden:
        rows = int(record.level_rows.sum())
        hidden = hide_all or levels_are_personal(record.name, hashing.examples(levels), rows)
    ranks = [rank for rank in _ranks_to_hide(record, hidden) if not hashing.is_hidden(levels[rank])]
    values = [levels[rank] for rank in ranks]
    hashes = record.hashes
    if ranks and record.role != "identifier":
        hashes = hashes.copy() if len(hashes) else np.full(len(levels), hashing.NOT_HASHED, np.uint64)
        hashes[ranks] = hashing.salted_hashes(values, salt)
    names = hashing.hashed_names(values, salt) if record.role in MATCHED_ROLES else map(hashing.ranked_name, ranks)
    for rank, name in zip(ranks, names, strict=True):
        levels[rank] = name
    return replace(record, levels=levels, hashes=hashes, salt=salt, hidden=hidden)


def _ranks_to_hide(record: ColumnRecord, hidden: bool) -> list[int]:
    """A placeholder such as "unknown" names nobody, and is the sign of a broken feed."""
    if hidden:
        return [rank for rank, level in enumerate(record.levels) if not is_placeholder(level)]
    looks_personal = value_rule(record)
    is_matched = record.role in MATCHED_ROLES
    first_rare = len(record.levels) if is_matched else np.count_nonzero(record.level_rows >= _MIN_CATEGORY_ROWS)
    return [
        rank
        for rank, level in enumerate(record.levels)
        if looks_personal(level) or (rank >= first_rare and is_sentence(level))
    ]


def value_rule(record: ColumnRecord) -> ValueRule:
    """What counts as personal in this column. A model's version is often a UUID or a digest."""
    if record.role == "version":
        return is_personal_anywhere
    return is_personal if record.role in MATCHED_ROLES else rule_for(record.name)


class LevelNames:
    """Finds values among the reference's levels, and names those that are new."""

    def __init__(self, record: ColumnRecord) -> None:
        self._record = record
        self._looks_personal = value_rule(record)

    @cached_property
    def _rank_of_name(self) -> dict[str | None, int]:
        levels = self._record.levels
        return dict(zip(levels, range(len(levels)), strict=True)) | {None: MISSING_RANK}

    @cached_property
    def _rank_of_hash(self) -> dict[int, int]:
        hashes = self._record.hashes.tolist()
        return {number: rank for rank, number in enumerate(hashes) if number != hashing.NOT_HASHED}

    def is_new(self, value: str) -> bool:
        """Is it none of the levels that the reference has under their own names?"""
        return value not in self._rank_of_name

    def are_all_plain(self, values: Collection[str | None]) -> bool:
        """Is each of them missing, or a level that the reference has under its own name?"""
        return all(map(self._rank_of_name.__contains__, values))

    def ranks_of(self, values: Sequence[str | None]) -> Ints:
        """Each value's place among the reference's levels. A level's name finds it too."""
        ranks = np.fromiter(map(self._rank_of_name.get, values, repeat(UNKNOWN_RANK)), np.int64, len(values))
        if self._rank_of_hash:
            unnamed = np.flatnonzero(ranks == UNKNOWN_RANK).tolist()
            hashes = hashing.salted_hashes((values[place] or "" for place in unnamed), self._record.salt)
            ranks[unnamed] = list(map(self._rank_of_hash.get, hashes.tolist(), repeat(UNKNOWN_RANK)))
        return ranks

    def known_names(self, values: Sequence[str | None]) -> list[str | None]:
        """Each value's name among the reference's levels, or None if it is not one."""
        return [self._record.levels[rank] if rank >= 0 else None for rank in self.ranks_of(values).tolist()]

    def of(self, values: Sequence[str], new_rows: Array) -> list[str]:
        """Each value's name. `new_rows` has the rows of each new value of their chunk, and 0 for any other."""
        names = self.known_names(values)
        hides_all = self._record.hidden or self._are_strays(new_rows)
        new_values = [value for value, name in zip(values, names, strict=True) if not name]
        personal = [value for value in new_values if self._hides(value, hides_all)]
        hashed = dict(zip(personal, hashing.hashed_names(personal, self._record.salt), strict=True))
        return [name or hashed.get(value, value) for value, name in zip(values, names, strict=True)]

    def _hides(self, new_value: str, hides_all: bool) -> bool:
        if hides_all:
            return not is_placeholder(new_value)
        return self._looks_personal(new_value) or (self._record.role not in MATCHED_ROLES and is_sentence(new_value))

    def _are_strays(self, new_rows: Array) -> bool:
        """Do many new values have a row or two each, as when names or ids spill into a column of a few categories?"""
        distinct = np.count_nonzero(new_rows)
        return bool(distinct > max(_MIN_STRAYS, len(self._record.levels), new_rows.sum() / _MAX_ROWS_PER_STRAY))
