"""Turns a baseline's levels back into the values that the user's own table holds.

A baseline stores levels as normalised text, so that 2, 2.0 and " 2" are one level. A suite must name the real values.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from driftloop.core.data import values

RawValue = str | int | float | bool

_INTEGER = re.compile(r"-?[0-9]+")
_ZERO_PADDED = re.compile(r"0[0-9]+")
_BOOLEANS = {"true": True, "false": False}
# A baseline counts these as levels, but pandas reads them from a CSV file as nulls.
_NULL_MARKERS = frozenset({"na", "n/a", "#n/a", "nan", "null", "none"})


class RawType(Enum):
    """What a table declares a column to be."""

    INTEGER = auto()
    FLOAT = auto()
    DECIMAL = auto()
    BOOLEAN = auto()
    TEXT = auto()
    UNTYPED = auto()  # as in a CSV file, where the reader chooses the type
    OTHER = auto()  # such as a date or a UUID


@dataclass(frozen=True)
class RawColumn:
    """A column as the user's table has it."""

    name: str
    type: RawType
    examples: Sequence[str] = ()  # some of its values, if they are text, to show how they are spelt
    sensitive: bool = False

    def reads_as_null(self, level: str) -> bool:
        """Whether a reader of the table may take this level for a missing value."""
        return self.type is RawType.UNTYPED and level.lower() in _NULL_MARKERS

    def holds_numbers(self, levels: Sequence[str]) -> bool:
        """Whether a column with these levels is read as numbers."""
        if self.type not in (RawType.INTEGER, RawType.FLOAT, RawType.DECIMAL, RawType.UNTYPED):
            return False
        levels = [level for level in levels if not self.reads_as_null(level)]
        # A code such as 007 is text to one reader, and a number to another.
        return all(_to_number(level) is not None and not _ZERO_PADDED.fullmatch(level) for level in levels)

    def holds_booleans(self, levels: Sequence[str]) -> bool:
        return self.type is RawType.BOOLEAN and all(level in _BOOLEANS for level in levels)

    def values_of(self, levels: Sequence[str]) -> list[RawValue]:
        """The values that these levels stand for. There are none if their spelling cannot be known."""
        if self.holds_booleans(levels):
            return [_BOOLEANS[level] for level in levels]
        if self.holds_numbers(levels):
            numbers = _numbers_among(levels)
            return [float(number) if self.type is RawType.FLOAT else number for number in numbers]
        if self.type is RawType.OTHER or not all(map(_is_spelt_as_its_level, self.examples)):
            return []
        return self._values_of_text(levels)

    def _values_of_text(self, levels: Sequence[str]) -> list[RawValue]:
        spellings: list[RawValue] = [spelling for level in levels for spelling in _spellings(level)]
        # A baseline counts blank text as missing, but to Great Expectations it is a value.
        spellings += sorted({example for example in self.examples if not example.strip()})
        if self.type is RawType.UNTYPED:
            # A batch may happen to hold only the levels that look like numbers or booleans, and be read as those.
            spellings += _numbers_among(levels)
            spellings += [_BOOLEANS[level] for level in levels if level in _BOOLEANS]
        return spellings


def _to_number(level: str) -> int | float | None:
    if _INTEGER.fullmatch(level):
        return int(level)
    numbers, _ = values.numbers(pa.array([level]))
    return float(numbers[0]) if np.isfinite(numbers[0]) else None


def _numbers_among(levels: Sequence[str]) -> list[int | float]:
    return [number for number in map(_to_number, levels) if number is not None]


def _spellings(level: str) -> list[str]:
    """A level's usual spellings as text. Only true and false lose their case when they become levels."""
    return [level, level.capitalize(), level.upper()] if level in _BOOLEANS else [level]


def _is_spelt_as_its_level(text: str) -> bool:
    """False for text that normalising changes, such as a padded CHAR column's."""
    level = values.level(text)
    return level is None or text in _spellings(level)
