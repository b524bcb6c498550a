"""Tells a lasting shortfall from a few bad days, and a recovery from a few good ones.

`daily` is an array of sums with a row for each day, and `shortfall_of` gives the shortfall of such sums.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.windows import Window
from driftloop.core.health.measures import ShortfallOf

MIN_DAYS = 4  # a run is cut into this many parts, and a storm of three days cannot touch them all
_RUN_DAYS = np.array([MIN_DAYS, 5, 6, 8, 12, 16, 20, 28])  # longer runs prove a shortfall where labels are few
_SHORTEST_RUN_SIZE = 1.2  # mild harm has to last longer
# Each part must have the first share of the whole run's shortfall, less some of its noise, and never under the second.
_PART_SHARE, _LEAST_PART_SHARE, _PART_SIGMAS = 0.6, 0.3, 0.7
_SEVERE_DAYS, _SEVERE_SIZE = 12, 2.0  # this is harm however much the reference's own days swung
_EVEN_UP_TO_SIZE = 3  # a greater collapse need not be even

RECOVERED_SIZE = 0.5  # well under the size of 1 that opens it, so that harm near the limit does not come and go
_RECOVERY_Z = 1.5  # by which the shortfall must be under 1, so that a few lucky labels end nothing
_RECOVERY_SHARE = 1 / 3  # of the days that it lasted
_MIN_RECOVERY_DAYS, _MAX_RECOVERY_DAYS = 2, 14
_MAX_RECOVERY_DAYS_FOR_NOISE = 10


def lasting_days(
    daily: Floats, shortfall_of: ShortfallOf, min_z: float, min_size: float | Floats = 1.0, design_effect: float = 1.0
) -> Ints:
    """The length of the shortest run up to the newest day that shows a lasting shortfall, or 0. One for each group.

    `design_effect` is the allowance for the swings of days that the shortfall's error includes, and a long and
    severe run does without.
    """
    runs = _RUN_DAYS[len(daily) >= _RUN_DAYS]
    if not len(runs):
        return np.zeros(daily.shape[1:-1], np.int64)
    newest = _sums_of_newest(daily)
    whole = shortfall_of(newest[runs])
    bounds = np.outer(np.arange(MIN_DAYS + 1), runs) // MIN_DAYS
    parts = shortfall_of(np.diff(newest[bounds], axis=0))
    capped = np.minimum(whole.size, _EVEN_UP_TO_SIZE * min_size)
    part_needs = np.maximum(_PART_SHARE * capped - _PART_SIGMAS * parts.standard_error, _LEAST_PART_SHARE * capped)
    is_even = (parts.size >= part_needs).all(0)

    by_run = (-1,) + (1,) * (whole.size.ndim - 1)  # the shape in which a value for each run broadcasts over groups
    needed = min_size * np.where(runs == MIN_DAYS, _SHORTEST_RUN_SIZE, 1.0).reshape(by_run)
    is_severe = (runs >= _SEVERE_DAYS).reshape(by_run) & (whole.size >= _SEVERE_SIZE)
    z = whole.z * np.where(is_severe, np.sqrt(design_effect), 1.0)
    lasts = (whole.size >= needed) & (z >= min_z) & is_even
    return np.where(lasts.any(0), runs[lasts.argmax(0)], 0)


def days_since_onset(daily: Floats, shortfall_of: ShortfallOf, run: int) -> int:
    """The length of a lasting run, together with the days just before it that each show harm."""
    sizes = shortfall_of(daily).size
    while run < len(daily) and sizes[-run - 1] >= 1:
        run += 1
    return run


def still_shows(size: float, newest_size: float) -> bool:
    """Given the shortfall of some days and that of the newest of them, do they show harm that goes on?"""
    return size >= 1 and newest_size >= _PART_SHARE * min(size, _EVEN_UP_TO_SIZE)


def recovery_days(harmed: Window, remembered: Sequence[datetime], day: timedelta, design_effect: float = 1.0) -> int:
    """How many days must be back. It is more where the shortfall lasted long, or where days differ much.

    `remembered` are the starts of the days that there are to judge by. Once all are later than the harm, they do.
    """
    for_length = _RECOVERY_SHARE * (harmed.end - harmed.start) / day
    for_noise = min(_MIN_RECOVERY_DAYS * design_effect, _MAX_RECOVERY_DAYS_FOR_NOISE)
    needed = int(min(max(for_length, for_noise), _MAX_RECOVERY_DAYS))
    return min(needed, max(len(remembered), _MIN_RECOVERY_DAYS)) if remembered[0] >= harmed.end else needed


def has_recovered(daily: Floats, shortfall_of: ShortfallOf, needed: int) -> bool:
    """Are the newest days, at least `needed` of them, back near the standard? `daily` starts at the onset or later."""
    # Counting days keeps one day with very many rows from ending it alone.
    if len(daily) < needed or (shortfall_of(daily[-needed:]).size >= 1).mean() >= 1 / 2:
        return False
    runs = np.arange(needed, len(daily) + 1)
    shortfall = shortfall_of(_sums_of_newest(daily)[runs])
    is_sure = (shortfall.size + _RECOVERY_Z * shortfall.standard_error < 1) | (runs == len(daily))
    return bool(((shortfall.size < RECOVERED_SIZE) & is_sure).any())


def _sums_of_newest(daily: Floats) -> Floats:
    """Row n has the sums of the newest n days."""
    return np.concatenate([np.zeros_like(daily[:1]), np.cumsum(daily[::-1], axis=0)])
