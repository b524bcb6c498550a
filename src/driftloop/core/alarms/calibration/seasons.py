"""Daily, weekly and yearly cycles, kept for a series only where its windows show one."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.windows import DAY, EPOCH, Calendar, Window

_SIGNIFICANCE = 0.005
_YEAR = 365.25 * DAY
_YEARLY_SHARE = 0.3  # of the variance; a level that only wanders fits the harmonics less well than this


class Seasons(NamedTuple):
    """A row for each slot of the week, a column for each series."""

    center: Floats
    windows: Floats  # how many stand behind the centre
    rows: Floats


def slots(calendar: Calendar, windows: list[Window]) -> Ints:
    """Each window's hour of the week, or its day of the week for windows of a day or more."""
    local = [window.start.astimezone(calendar.zone) for window in windows]
    if calendar.size >= DAY:
        return np.array([moment.weekday() for moment in local], int)
    return np.array([moment.weekday() * 24 + moment.hour for moment in local], int)


def _patterns(calendar: Calendar) -> list[tuple[Ints, bool]]:
    """Ways to group the slots, simplest first, and whether each tells days apart."""
    per_day = 1 if calendar.size >= DAY else 24
    day, hour = np.divmod(np.arange(7 * per_day), per_day)
    weekend = (day >= 5).astype(int)
    by_day = [(0 * day, False), (weekend, True), (day, True)]
    return by_day if per_day == 1 else [*by_day, (hour, False), (weekend * 24 + hour, True), (day * 24 + hour, True)]


def fit(calendar: Calendar, windows: list[Window], values: Floats, weights: Floats, sizes: Floats) -> Seasons:
    """Give each series the simplest pattern that a richer one does not significantly beat. Zero weight is no point."""
    slot, used = slots(calendar, windows), weights > 0
    values, points = np.where(used, values, 0), used.sum(0)
    overall = ratio((weights * values).sum(0), weights.sum(0))
    dates = np.array([window.start.astimezone(calendar.zone).toordinal() for window in windows], int)
    days = np.eye(len(np.unique(dates)))[np.unique(dates, return_inverse=True)[1]].T
    best: Seasons | None = None
    best_error, best_cells = np.zeros((2, values.shape[1]))
    for groups, tells_days in _patterns(calendar):
        member = (groups[slot] == np.arange(groups.max() + 1)[:, None]).astype(float)
        count = member @ used
        center = np.where(count > 0, ratio(member @ (weights * values), member @ weights), overall)
        residual = np.sqrt(weights) * np.nan_to_num(values - center[groups[slot]])
        error, cells = (residual**2).sum(0), (count > 0).sum(0)
        found = Seasons(center[groups], count[groups], (member @ (sizes * used))[groups])
        if best is None:
            best, best_error, best_cells = found, error, cells
            continue
        # Windows of one day share that day's level, so they are fewer witnesses than they seem.
        shared = np.maximum(ratio(((days @ residual) ** 2).sum(0), error, 1), 1) if tells_days else 1
        extra, left = np.maximum(cells - best_cells, 1), np.maximum(points - cells, 1)
        gain = ratio((best_error - error) / extra, error * shared / left, np.inf)
        material = best_error - error > 1e-18 * (weights * values**2).sum(0)
        better = material & (points >= 2 * cells) & (fdtrc(extra, left, np.maximum(gain, 0)) < _SIGNIFICANCE)
        best = Seasons(*(np.where(better, new, old) for new, old in zip(found, best, strict=True)))
        best_error, best_cells = np.where(better, error, best_error), np.where(better, cells, best_cells)
    assert best is not None
    return best


def harmonics(windows: list[Window]) -> Floats:
    """A row for each window: the year's first two sines and cosines."""
    angles = 2 * np.pi * np.array([(window.start - EPOCH) / _YEAR for window in windows])[:, None] * (1, 2)
    return np.hstack([np.sin(angles), np.cos(angles)])


def fit_yearly(windows: list[Window], residuals: Floats) -> Floats:
    """Each series' weights on the harmonics; zero unless the windows span a year and it clearly follows one."""
    basis, residuals = harmonics(windows), np.nan_to_num(residuals, posinf=0, neginf=0)
    if len(windows) < 48 or windows[-1].end - windows[0].start < 0.95 * _YEAR:
        return np.zeros((4, residuals.shape[1]))
    weights = np.linalg.pinv(basis) @ residuals
    return np.asarray(weights * (((basis @ weights) ** 2).sum(0) > _YEARLY_SHARE * (residuals**2).sum(0)))
