"""Half-open intervals aligned to the calendar. Every datetime that leaves this module is in UTC."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_A_MONDAY = date(1970, 1, 5)


class Window(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime

    @property
    def hours(self) -> float:
        return (self.end - self.start) / HOUR


def micros(moment: datetime) -> int:
    """Microseconds since 1970, which is how arrays hold times."""
    return (moment - EPOCH) // timedelta(microseconds=1)


def from_micros(count: float) -> datetime:
    return EPOCH + timedelta(microseconds=int(count))


@dataclass(frozen=True)
class Calendar:
    """Windows of one size in one time zone. Days start at local midnight, and weeks on Monday."""

    size: timedelta
    zone: ZoneInfo

    @property
    def per_year(self) -> float:
        return timedelta(days=365.25) / self.size

    def utc(self, moment: datetime) -> datetime:
        """A time without a zone is read in this calendar's."""
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).astimezone(UTC)

    def at(self, moment: datetime) -> Window:
        """The window that holds a moment."""
        day = moment.astimezone(self.zone).date()
        if self.size >= DAY:
            first = day - (day - _A_MONDAY) % self.size
            return Window(self._midnight(first), self._midnight(first + self.size))
        edges = _edges_of_day(self, day)
        index = bisect_right(edges, moment)
        return Window(edges[index - 1], edges[index])

    def ceil(self, moment: datetime) -> datetime:
        """The first start of a window at or after a moment."""
        window = self.at(moment)
        return window.start if window.start == moment else window.end

    def cover(self, start: datetime, end: datetime) -> Iterator[Window]:
        """Adjacent windows from start to end; the first and last are cut to fit."""
        while start < end:
            stop = min(self.at(start).end, end)
            yield Window(start, stop)
            start = stop

    def complete(self, start: datetime, until: datetime) -> Iterator[Window]:
        """The windows from start that have ended by `until`."""
        return self.cover(start, self.at(until).start)

    def name(self, moment: datetime) -> str:
        """A moment as people say it: '12 June 2025', with the time for windows shorter than a day."""
        local = moment.astimezone(self.zone)
        return f"{local.day} {local:%B %Y}" + (f" {local:%H:%M}" if self.size < DAY else "")

    def period(self, span: Window) -> str:
        """A run of windows as a sentence dates it.

        >>> days = Calendar(DAY, ZoneInfo("UTC"))
        >>> first, last = days.at(datetime(2025, 6, 12, tzinfo=UTC)), days.at(datetime(2025, 6, 14, tzinfo=UTC))
        >>> days.period(first), days.period(Window(first.start, last.end))
        ('on 12 June 2025', 'from 12 June 2025 to 14 June 2025')
        """
        if self.size < DAY:
            return f"from {self.name(span.start)} to {self.name(span.end)}"
        first_day, last_day = self.name(span.start), self.name(span.end - HOUR)
        return f"on {first_day}" if first_day == last_day else f"from {first_day} to {last_day}"

    def _midnight(self, day: date) -> datetime:
        return self.utc(datetime.combine(day, time()))


@lru_cache(maxsize=64)
def _edges_of_day(calendar: Calendar, day: date) -> list[datetime]:
    """Where the day's windows start, and then where it ends."""
    first, last = calendar._midnight(day), calendar._midnight(day + DAY)
    if calendar.size <= HOUR:
        # Elapsed time: a day of 25 hours has 25 hourly windows.
        inner = [first + step * calendar.size for step in range((last - first) // calendar.size)]
    else:
        wall = datetime.combine(day, time())
        inner = [calendar.utc(wall + step * calendar.size) for step in range(DAY // calendar.size)]
    return sorted({*inner, last})
