"""What a checksum holds, and the text that it is stored as.

Earlier versions stored only the `totals`, as bare text. Such a checksum is compared by its totals alone.
"""

import math
import re
from collections.abc import Iterable
from typing import Self

import msgspec

# A larger number is left out of sums, as NaN and infinities are. It would hide every other, or overflow.
LARGEST_SUMMED = 1e100

_SIGNIFICANT_DIGITS = 10
# Sums of floats differ in their last digits between query plans, and more if a copy of the log rounds its values.
_SUM_TOLERANCE = 1e-6
_LABEL_COUNT = re.compile(r":(\d+)(?:,[^;]*)?(?:;|$)")


class Checksum(msgspec.Struct, frozen=True, omit_defaults=True):
    """The parts that the checksums of rows and of labels share."""

    totals: str = ""  # counts and sums, which are the same in any copy of the log; empty if they were never taken
    digest: str | None = None  # of every value; it differs between engines
    settings: str | None = None  # a digest of the monitor's settings that say what is read
    counted: list[int] = []  # which of the totals are counts of a column that another engine might have summed

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`."""
        return msgspec.json.decode(text, type=cls) if text.startswith('{"') else cls(totals=text)

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()

    def has_totals_of(self, current: Self) -> bool:
        """Whether this stored checksum's totals are those of the current one."""
        stored_parts, current_parts = re.split("[,;:]", self.totals), re.split("[,;:]", current.totals)
        if len(stored_parts) != len(current_parts):
            return False
        incomparable = set(self.counted) ^ set(current.counted) if self.settings else set()
        pairs = enumerate(zip(stored_parts, current_parts, strict=True))
        return all(_same_total(was, now) for position, (was, now) in pairs if position not in incomparable)


class RowChecksum(Checksum, frozen=True):
    """Of a window's rows. Its totals are their number, then each checksum column's sum or count: "400,12.5,398"."""

    slots: dict[int, int] = {}  # the rows of each hour, or of each day in a window of several
    joined: dict[str, int] = {}  # for each joined table, the rows that have a match in it
    sensitive: list[str] | None = None  # the watched columns that were masked as they were read

    @property
    def count(self) -> int:
        return int(float(self.totals.partition(",")[0] or 0))


class LabelChecksum(Checksum, frozen=True):
    """Of a window's labels. Its totals are each class and its count, "0:210;1:190"; or "0:", the count and the sum."""

    @property
    def count(self) -> int:
        return sum(map(int, _LABEL_COUNT.findall(self.totals)))


def format_totals(totals: Iterable[float]) -> str:
    return ",".join(f"{total:.{_SIGNIFICANT_DIGITS}g}" for total in totals)


def _same_total(stored: str, current: str) -> bool:
    try:
        was, now = float(stored), float(current)
    except ValueError:  # the name of a class
        return stored == current
    if not abs(was) <= LARGEST_SUMMED:
        return True  # earlier versions summed NaN too, and such a sum says nothing
    if was.is_integer() and now.is_integer():
        return was == now
    return math.isclose(was, now, rel_tol=_SUM_TOLERANCE, abs_tol=_SUM_TOLERANCE)
