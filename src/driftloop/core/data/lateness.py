"""Learns how late a log's rows usually come, from the row counts that successive runs see.

A window's age is the time since it ended. A load is whatever rows came between two runs. It was late if it added to a
window that had already ended at the first of them, and its lateness is the age that the oldest such window had then.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median
from typing import NamedTuple, Self

from driftloop.core.data.windows import DAY, Window

_WEEK = 7 * DAY
COUNTED_PERIOD = 3 * _WEEK + DAY  # a window is expected to have the rows of the same window in these weeks

_MAX_LATENESS = _WEEK + DAY  # allows for weekly loads; rows that come later are a backfill
_MAX_LAG = 3 * DAY  # a log that is further behind than this, with no history of it, has stopped
_MIN_GROWTH = 0.05  # of a window's rows; fewer are stragglers, which a restatement takes care of
# A window looks incomplete if it lacks this share of its expected rows, and more than chance would explain.
_MIN_SHORTFALL, _CHANCE_SIGMAS = 0.1, 2
# Lateness is usual once this many loads in this period have had it, so that an outage teaches nothing.
_REPEATS, _REMEMBERED = 3, 4 * _WEEK
_NIGHTLY, _NIGHTLY_REPEATS = 1.5 * DAY, 2  # up to this lateness, waiting in vain costs little, and two are enough
_RECENT_LOADS = 9
# Loads vary, so a window waits longer than they took: by this share of that, or of a window, whichever is more.
_MARGIN_OF_LATENESS, _MARGIN_OF_WINDOW = 0.25, 0.5


class Load(NamedTuple):
    """The rows that came between two runs."""

    seen_at: datetime
    lateness: timedelta | None  # None if it was on time
    was_hidden: bool = False  # whether a window that it added to had looked complete without it


@dataclass(frozen=True)
class RowCounts:
    """What one run sees of the latest windows."""

    now: datetime
    rows: Mapping[Window, int]  # oldest first; the last window has not ended

    @cached_property
    def ended(self) -> list[Window]:
        return [window for window in self.rows if window.end <= self.now]

    def is_short(self, window: Window, rows: int | None = None) -> bool:
        """Whether a window looks incomplete with its rows, or would with so many."""
        same_weekday = [self._rows_by_start.get(window.start - weeks * _WEEK) for weeks in (1, 2, 3)]
        expected = median([count for count in same_weekday if count] or [self._usual_rows])
        rows = self.rows[window] if rows is None else rows
        if not rows:
            return expected > 0
        return expected - rows > max(_MIN_SHORTFALL * expected, _CHANCE_SIGMAS * math.sqrt(expected))

    def lag(self) -> timedelta | None:
        """The age of the first of the incomplete windows at the log's end. None if it has none, or has stopped."""
        lag = None
        for window in reversed(self.ended):
            if not self.is_short(window):
                break
            lag = self.now - window.end
        return lag if lag is not None and lag < _MAX_LAG else None

    @cached_property
    def _rows_by_start(self) -> dict[datetime, int]:
        return {window.start: rows for window, rows in self.rows.items()}

    @cached_property
    def _usual_rows(self) -> float:
        return median([self.rows[window] for window in self.ended if self.rows[window]] or [0])


@dataclass(frozen=True)
class LoadHistory:
    """What the runs so far have seen of a log's loads. It is stored between runs."""

    window_size: timedelta
    seen_at: datetime
    rows: dict[datetime, int]  # of the latest windows at that time, by their end
    loads: list[Load]  # oldest first: the recent ones, and the slowest of the others
    # How far behind the log was at the first run, or still was after a late load. It counts until it catches up.
    lag: timedelta | None = None
    filled: set[datetime] = field(default_factory=set)  # the ends of the windows that a late load has added to

    @classmethod
    def begin(cls, window_size: timedelta, counts: RowCounts) -> Self:
        """The history after a first run."""
        lag = counts.lag()
        loads = [Load(counts.now, None)] if lag is None else []
        return cls(window_size, counts.now, _watched_rows(counts), loads, lag)

    def after(self, counts: RowCounts) -> Self:
        """The history after one more run."""
        # The most that were ever seen, so that a log which is emptied and loaded again does not seem late.
        rows = {end: max(count, self.rows.get(end, 0)) for end, count in _watched_rows(counts).items()}
        seen = replace(self, seen_at=counts.now, rows=rows, filled=self.filled & rows.keys())
        late = [window for window in counts.ended if self._has_grown_late(window, counts.rows[window])]
        if late:
            lateness = self.seen_at - late[0].end
            was_hidden = not all(counts.is_short(window, self.rows[window.end]) for window in late)
            lag = counts.lag()
            return replace(
                seen,
                loads=_worth_keeping([*self.loads, Load(counts.now, lateness, was_hidden)]),
                lag=None if lag is None else min(lag, lateness),
                filled=seen.filled | {window.end for window in late},
            )
        if any(count > self.rows.get(end, 0) for end, count in rows.items() if end > self.seen_at):
            lag = None if counts.lag() is None else self.lag
            return replace(seen, loads=_worth_keeping([*self.loads, Load(counts.now, None)]), lag=lag)
        return seen

    def complete_until(self, counts: RowCounts, measured_until: datetime | None) -> datetime:
        """The start of the first new window that is still to wait for rows, or else the present."""
        longest_wait, blind_wait = self.longest_wait, self._blind_wait
        for window in counts.ended:
            if measured_until and window.end <= measured_until:
                continue
            age = counts.now - window.end
            if age < longest_wait and counts.is_short(window):
                return window.start
            if age < blind_wait and window.end not in self.filled:
                return window.start
        return counts.now

    @property
    def longest_wait(self) -> timedelta:
        """How long after its end a window that looks incomplete waits for rows."""
        repeats = min(_REPEATS, len(self.loads) // 2 + 1)
        nightly = [load for load in self.loads if load.lateness is not None and load.lateness <= _NIGHTLY]
        usual = (_nth_slowest(self.loads, repeats), _nth_slowest(nightly, _NIGHTLY_REPEATS), self.lag)
        return max(map(self._wait_for, usual))

    @property
    def _blind_wait(self) -> timedelta:
        """How long a window that looks complete waits. That is only where most loads are late, and it may not show."""
        recent = self.loads[-_RECENT_LOADS:]
        if not any(load.was_hidden for load in recent):
            return timedelta(0)
        return min(self._wait_for(_nth_slowest(recent, len(recent) // 2 + 1)), self.longest_wait)

    def _wait_for(self, lateness: timedelta | None) -> timedelta:
        if lateness is None:
            return timedelta(0)
        between_runs = min(self.window_size, DAY)
        return lateness + max(_MARGIN_OF_LATENESS * lateness, _MARGIN_OF_WINDOW * between_runs)

    def _has_grown_late(self, window: Window, rows: int) -> bool:
        if window.end > self.seen_at or window.end not in self.rows:
            return False
        return rows - self.rows[window.end] > _MIN_GROWTH * rows


def _watched_rows(counts: RowCounts) -> dict[datetime, int]:
    return {window.end: rows for window, rows in counts.rows.items() if window.end >= counts.now - _MAX_LATENESS}


def _slowest_first(loads: list[Load]) -> list[Load]:
    """The late loads, from the one that took longest."""
    late = [load for load in loads if load.lateness is not None]
    return sorted(late, key=lambda load: (load.lateness, load.seen_at), reverse=True)


def _nth_slowest(loads: list[Load], rank: int) -> timedelta | None:
    """The lateness that at least `rank` of the loads had, or None if fewer were late."""
    late = _slowest_first(loads)
    return late[rank - 1].lateness if len(late) >= rank else None


def _worth_keeping(loads: list[Load]) -> list[Load]:
    """The recent loads, and enough of the late ones before them to tell what is usual."""
    earlier, recent = loads[:-_RECENT_LOADS], loads[-_RECENT_LOADS:]
    remembered = [load for load in earlier if load.seen_at >= recent[-1].seen_at - _REMEMBERED]
    kept = _slowest_first(remembered)[:_RECENT_LOADS]
    return [*sorted(kept, key=lambda load: load.seen_at), *recent]
