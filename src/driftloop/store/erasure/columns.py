"""Which of a stored baseline's values are to go, and what takes the place of each."""

from dataclasses import dataclass, field, replace

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.values import PLACEHOLDER_LEVELS, SPELLINGS
from driftloop.core.privacy import hashing
from driftloop.core.profiling.columns.base import ColumnProfile, ColumnRecord
from driftloop.core.profiling.columns.hidden_numbers import hide_numbers, number_codes
from driftloop.core.profiling.columns.level_names import MATCHED_ROLES, LevelNames, hide_levels
from driftloop.core.profiling.form import level_code


@dataclass
class ErasedColumn:
    """One column of one baseline, as it was stored and as it will be."""

    old: ColumnRecord
    new: ColumnRecord
    names: dict[str, str] = field(default_factory=dict)  # of the levels that are hidden now, by their value
    slices: dict[str, str] = field(default_factory=dict)  # the same, for a numeric column's slices
    _hashed_before: set[str] = field(default_factory=set)  # new levels that windows had stored as hashes already
    _codes: dict[float, float] = field(default_factory=dict)

    @classmethod
    def of(cls, old: ColumnRecord, reference: ColumnProfile, salt: str, hide_all: bool) -> "ErasedColumn":
        """Hide what a new baseline would, or every value. An identifier's keep their bins, so that counts still fit."""
        if old.numeric:
            return cls(old, hide_numbers(old, reference.sketch, salt, hide_all))
        # The first release stored no `level_rows`, for which the reference's counts can stand in.
        counted = old if len(old.level_rows) else replace(old, level_rows=reference.counts[0])
        new = replace(hide_levels(counted, salt, hide_all), level_rows=old.level_rows)
        pairs = zip(old.levels, new.levels, strict=True)
        return cls(old, new, {value: name for value, name in pairs if value != name})

    def __post_init__(self) -> None:
        self._level_names = LevelNames(self.new)

    @property
    def name(self) -> str:
        return self.old.name

    @property
    def is_matched(self) -> bool:
        """Are its values classes or versions, which stored names hold without the column's own name?"""
        return self.old.role in MATCHED_ROLES

    @property
    def loses_numbers(self) -> bool:
        return self.old.numeric and self.new.hidden

    @property
    def loses_levels(self) -> bool:
        return bool(self.names or self._hashed_before or len(self.new.hashes))

    def new_name(self, value: str) -> str | None:
        """None unless it is a level that is hidden. After an upgrade, only its hash is left to know it by."""
        if value in self.names or not self.loses_levels or not self._level_names.is_new(value):
            return self.names.get(value)
        (known,), (hashed,) = self._level_names.known_names([value]), hashing.hashed_names([value], self.new.salt)
        return known or (hashed if hashed in self._hashed_before else None)

    def rename_counts(self, rows_by_level: dict[str, int]) -> dict[str, int]:
        """A profile's rare or new levels under the names that a scan gives them now, which are remembered."""
        self._hashed_before.update(filter(hashing.is_hashed, rows_by_level))
        values = [value for value in hashing.examples(rows_by_level) if value not in self.names]
        names = self._level_names.of(values, new_rows=np.empty(0))
        self.names |= {value: name for value, name in zip(values, names, strict=True) if value != name}
        return {self.names.get(level, level): rows for level, rows in rows_by_level.items()}

    def learn_from(self, other: "ErasedColumn") -> None:
        """Take in the values that another baseline hides, since a sentence may be older than its window's baseline."""
        self._hashed_before |= other._hashed_before
        values = [value for value in other.names if value not in self.names and self._level_names.is_new(value)]
        self.names |= dict(zip(values, hashing.hashed_names(values, self.new.salt), strict=True))

    def rename_codes(self, codes: Floats) -> Floats:
        """A form's or a fault's values. In a hidden column, a checksum whose value is not known gets the salt too."""
        unknown = number_codes(codes, self.new.salt) if self.new.hidden and not self.old.hidden else codes
        if self.old.numeric:
            return unknown
        if not self._codes:
            placeholders = [spell(level) for level in PLACEHOLDER_LEVELS for spell in SPELLINGS]
            kept = [*self.new.levels, *self._hashed_before, *placeholders]
            self._codes = {code: code for code in map(level_code, kept)}
            self._codes |= {level_code(value): level_code(name) for value, name in self.names.items()}
        return np.array(list(map(self._codes.get, codes.tolist(), unknown.tolist())), float)
