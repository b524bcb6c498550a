"""Recognises a calendar column by its name and its values together, for which no timestamp is needed."""

import re
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.names import words_of
from driftloop.core.profiling.columns.base import CalendarPart


class _Naming(NamedTuple):
    """What a part of the calendar is called, and the values that it takes."""

    part: CalendarPart
    names: str  # a pattern of the last words of a column's name
    highest: int  # as a number
    text: str = ""  # a pattern of its values as text


_MONTHS = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
_WEEKDAYS = r"(mon|tue|wed|thu|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day)"
_SEASONS = r"(spring|summer|autumn|fall|winter)"
_FLAGS = "true|false|yes|no"
_YEAR = r"(19|20)\d\d"
# The first that fits is taken, so `day_of_week` comes before `week`.
_NAMINGS = (
    _Naming("weekday", "day ?of ?(the )?week|week ?day|dow|wday", 7, _WEEKDAYS),
    _Naming("weekday", "(is )?(weekend|work(ing)? ?day|business ?day)", 1, _FLAGS),
    _Naming("date", "(is )?(public |bank )?holiday", 1, _FLAGS),
    _Naming("day_of_year", "day ?of ?(the )?year|doy|yday|julian day", 366),
    _Naming("day", "day ?of ?(the )?month|dom|mday|day", 31),
    _Naming("week", "week ?of ?(the )?(year|month)|woy|(iso)?week|wk", 53, rf"({_YEAR}-?)?w(eek)? ?\d\d?"),
    _Naming("month", "month ?of ?(the )?year|month|mnth|mth|mo", 12, rf"{_MONTHS}([- ]?\d{{2,4}})?|{_YEAR}[-/]\d\d?"),
    _Naming("quarter", "quarter|qtr|season", 4, rf"({_YEAR}[- ]?)?q[1-4]([- ]?{_YEAR})?|{_SEASONS}"),
    _Naming("hour", "hour ?of ?(the )?day|hour|hr|hod", 24),
    _Naming("year", "year|yr", 99),
)
# These say what they are, whatever their column is called.
_PLAIN_TEXT: dict[CalendarPart, str] = {
    "month": rf"{_MONTHS}([- ]?\d{{2,4}})?|{_YEAR}-(0[1-9]|1[0-2])",
    "weekday": _WEEKDAYS,
    "quarter": rf"{_SEASONS}|{_YEAR}[- ]?q[1-4]",
    "week": rf"{_YEAR}-?w\d\d",
}
# Words after the part's own, as in `month_number`.
_SUFFIXES = "( (number|num|no|nr|id|idx|index|code|name))?"
# With one of these, a name is of an amount or of something's own date, as in `orders_last_week` or `birth_month`.
_NOT_THE_CALENDAR = re.compile(
    r"\b(per|a|last|past|prev|previous|prior|next|this|since|in|\d+ \w+|n|count|total|avg|mean|max|min|sum"
    r"|age|tenure|term|birth|built|model|expiry|exp)\b"
)
_YEARS = (1970, 2100)
_MAX_YEARS = 12  # a column that spans more holds the years of things, such as cars, and not of rows
_MAX_YEAR_CODES = 3  # where years are counted from 0, or have two digits
_YEAR_WITH_MONTH_OR_DAY = re.compile(rf"{_YEAR}(0[1-9]|1[0-2])([0-3]\d)?")
_DATE_NAME = re.compile(r"(.* )?(date|dt|day|month|period|yyyymm(dd)?|yearmonth)( (key|id))?")
_WAVE = re.compile(r"\b(sin|cos)\b")


def part_by_name(name: str, numbers: Floats, levels: list[str]) -> CalendarPart:
    """From the column's distinct values: `numbers` if they all are, and otherwise `levels`."""
    words = " ".join(words_of(name))
    if _NOT_THE_CALENDAR.search(words):
        return ""
    if _WAVE.search(words):
        return _part_of_wave(words, numbers)
    for naming in _NAMINGS:
        if match := re.fullmatch(rf"(?P<prefix>.+ )??({naming.names}){_SUFFIXES}", words):
            if _all_match(naming.text, levels) or _fits(naming, numbers, is_bare=not match["prefix"]):
                return naming.part
            break
    if _DATE_NAME.fullmatch(words) and _are_packed_dates(numbers):
        return "date"
    return next((part for part, pattern in _PLAIN_TEXT.items() if _all_match(pattern, levels)), "")


def _are_packed_dates(numbers: Floats) -> bool:
    """Are they all like 202506 or 20250612?"""
    return len(numbers) > 0 and all(_YEAR_WITH_MONTH_OR_DAY.fullmatch(f"{number:.10g}") for number in numbers)


def _all_match(pattern: str, levels: list[str]) -> bool:
    return bool(pattern and levels) and all(re.fullmatch(pattern, level.lower()) for level in levels)


def _fits(naming: _Naming, numbers: Floats, is_bare: bool) -> bool:
    """Counts, such as `logins_week`, have zeros. So only a name with nothing before it may count from 0."""
    if not len(numbers) or (numbers % 1).any():
        return False
    low, high = numbers.min(), numbers.max()
    if naming.part == "year" and _YEARS[0] <= low <= high <= _YEARS[1]:
        return bool(high - low <= _MAX_YEARS)
    if naming.part == "year" and not (is_bare and high - low < _MAX_YEAR_CODES):
        return False
    lowest = 0 if is_bare or naming.part in ("weekday", "hour") else 1
    return bool(lowest <= low and high <= naming.highest)


def _part_of_wave(words: str, numbers: Floats) -> CalendarPart:
    """The sine or cosine of a part, as in `month_sin`."""
    angle = " ".join(_WAVE.sub("", words).split())
    if not len(numbers) or np.abs(numbers).max() > 1:
        return ""
    for naming in _NAMINGS:
        if re.fullmatch(rf"(.+ )?({naming.names})", angle):
            return naming.part if naming.part in ("weekday", "hour") else "date"
    return ""
