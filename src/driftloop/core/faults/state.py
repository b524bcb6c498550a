"""What the feed checks hand from one window to the next."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np

from driftloop.core.data.arrays import Array
from driftloop.core.data.conditions import Condition
from driftloop.core.data.windows import EPOCH, Window

POOLED = EPOCH  # the start of the one form that stands for a whole reference which has no windows
UNDATED = Window(EPOCH, EPOCH)


@dataclass(frozen=True)
class Fault:
    """A breakage, with enough of its signature to tell when it has ended. A check uses only the fields it needs."""

    check: str
    column: str
    size: float = 1.0  # in the latest window that showed it; for most checks, a share of the rows
    usual: float = 0.0  # what the measure behind `size` was before
    values: tuple[float, ...] = ()  # the numbers, or codes of levels, that show it
    segment: str = ""
    partner: str = ""  # another column that is involved
    decimals: int | None = None  # how many the values had before, if that has changed
    conversion: str = ""  # the change of unit, where it is certain
    scale: float = 1.0  # new value = scale * old value + offset
    offset: float = 0.0
    rows: Window = UNDATED  # a check dates it only if it began before the window in which it is found
    # The checker fills in the rest.
    windows: int = 0  # how many have shown it
    sentence: str = ""
    first_size: float = 0.0
    symptoms: tuple[str, ...] = ()  # the other checks that it set off as it began

    @property
    def key(self) -> tuple[str, str]:
        return self.check, self.column

    @property
    def condition(self) -> Condition:
        return Condition("fault", self.check, self.column, self.sentence, self.rows, self.size, self.segment)


class HistoryState(msgspec.Struct, frozen=True):
    """Which windows a `History` holds, so that it can be rebuilt from their stored forms."""

    baseline_start: datetime = EPOCH
    names: list[str] = msgspec.field(default_factory=list)  # of the columns, by which the arrays are laid out
    starts: list[datetime] = msgspec.field(default_factory=list)  # of the windows that any column remembers
    remembered: Array = msgspec.field(default_factory=lambda: np.empty((0, 0), np.uint8))  # a bit for each of those
    ranges: Array = msgspec.field(default_factory=lambda: np.empty((0, 2)))  # the lowest and highest values ever learnt
    version: str = ""


class GapState(msgspec.Struct, frozen=True):
    """When no rows are due, and the empty windows since the last one that had rows."""

    idle_slots: list[int] = msgspec.field(default_factory=list)  # in minutes from the start of the week
    start: datetime = EPOCH  # of the first in which rows were due
    due_windows: int = 0
    missed_rows: float = 0.0
    is_accepted: bool = False


class FeedState(msgspec.Struct, frozen=True):
    """Stored with every window, and handed on to the next baseline."""

    faults: list[Fault] = msgspec.field(default_factory=list)
    accepted: list[Fault] = msgspec.field(default_factory=list)
    history: HistoryState = msgspec.field(default_factory=HistoryState)
    gaps: GapState | None = None

    @property
    def replayed_starts(self) -> list[datetime]:
        """The windows whose forms `FeedChecker.resume` needs."""
        return self.history.starts
