"""Daily, weekly and yearly cycles, kept for a series only where its windows show one."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from driftloop.core.data.arrays import Bools, Floats, Ints, ratio
from driftloop.core.data.windows import DAY, EPOCH, Calendar, Window

_SIGNIFICANCE = 0.005  # of the F-test by which a richer weekly pattern must beat a simpler one
_MIN_POINTS_PER_CELL = 2
_ROUNDING_ERROR = 1e-18  # a gain below this share of the values' sum of squares is no gain
_SATURDAY = 5

_YEAR = 365.25 * DAY
_HARMONICS = (1, 2)  # cycles a year
YEARLY_TERMS = 2 * len(_HARMONICS)
_MIN_YEARLY_WINDOWS = 48
_MIN_YEARLY_SPAN = 0.95 * _YEAR
_MIN_YEARLY_SHARE = 0.3  # of the variance; a level that only wanders fits the harmonics less well than this


class Seasons(NamedTuple):
    """The weekly cycle, with a row for each slot of the week and a column for each series."""

    center: Floats
    windows: Floats  # how many the centre was estimated from
    rows: Floats  # likewise


class _Pattern(NamedTuple):
    """A way to group the week's slots into cells, each with one centre."""

    cell_of_slot: Ints
    separates_days: bool


class _Fit(NamedTuple):
    """A pattern fitted to every series."""

    seasons: Seasons
    squared_error: Floats
    cells: Ints  # how many have any point


def week_slots(calendar: Calendar, windows: list[Window]) -> Ints:
    """Each window's hour of the week, or its day of the week for windows of a day or more."""
    starts = [window.start.astimezone(calendar.zone) for window in windows]
    if calendar.size >= DAY:
        return np.array([start.weekday() for start in starts], int)
    return np.array([start.weekday() * 24 + start.hour for start in starts], int)


def fit_weekly(calendar: Calendar, windows: list[Window], values: Floats, weights: Floats, sizes: Floats) -> Seasons:
    """Give each series the simplest pattern that a richer one does not significantly beat.

    The patterns are: constant, weekday or weekend, and day of the week; for short windows, also each of those by hour.
    Each is fitted by weighted least squares. A point with zero weight is left out.
    """
    fitter = _WeeklyFitter(calendar, windows, values, weights, sizes)
    simplest, *richer_patterns = _patterns(calendar)
    best, _ = fitter.fit(simplest)
    for pattern in richer_patterns:
        candidate, residuals = fitter.fit(pattern)
        design_effect = fitter.design_effect(residuals, candidate.squared_error) if pattern.separates_days else 1
        best = _choose(fitter.is_better(candidate, best, design_effect), candidate, best)
    return best.seasons


def _patterns(calendar: Calendar) -> list[_Pattern]:
    """The patterns to try, simplest first."""
    slots_per_day = 1 if calendar.size >= DAY else 24
    day, hour = np.divmod(np.arange(7 * slots_per_day), slots_per_day)
    weekend = np.where(day >= _SATURDAY, 1, 0)
    patterns = [
        _Pattern(np.zeros_like(day), separates_days=False),
        _Pattern(weekend, separates_days=True),
        _Pattern(day, separates_days=True),
    ]
    if slots_per_day > 1:
        patterns += [
            _Pattern(hour, separates_days=False),
            _Pattern(weekend * 24 + hour, separates_days=True),
            _Pattern(day * 24 + hour, separates_days=True),
        ]
    return patterns


def _choose(use_candidate: Bools, candidate: _Fit, best: _Fit) -> _Fit:
    tables = (np.where(use_candidate, new, old) for new, old in zip(candidate.seasons, best.seasons, strict=True))
    return _Fit(
        seasons=Seasons(*tables),
        squared_error=np.where(use_candidate, candidate.squared_error, best.squared_error),
        cells=np.where(use_candidate, candidate.cells, best.cells),
    )


class _WeeklyFitter:
    """Fits and compares patterns on one table of values, by window and series."""

    def __init__(
        self, calendar: Calendar, windows: list[Window], values: Floats, weights: Floats, sizes: Floats
    ) -> None:
        self._slots = week_slots(calendar, windows)
        self._used = weights > 0
        self._points = self._used.sum(0)
        self._values = np.where(self._used, values, 0)
        self._weights = weights
        self._sizes = np.where(self._used, sizes, 0)
        self._overall_mean = ratio((weights * self._values).sum(0), weights.sum(0))
        dates = np.array([window.start.astimezone(calendar.zone).toordinal() for window in windows], int)
        self._in_date = (dates == np.unique(dates)[:, np.newaxis]).astype(float)  # by date and window

    def fit(self, pattern: _Pattern) -> tuple[_Fit, Floats]:
        """The fit and its weighted residuals. A cell with no point gets the overall mean."""
        cell_of_slot, weights = pattern.cell_of_slot, self._weights
        cell_of_window = cell_of_slot[self._slots]
        in_cell = (cell_of_window == np.arange(cell_of_slot.max() + 1)[:, np.newaxis]).astype(float)
        points = in_cell @ self._used
        center = np.where(points > 0, ratio(in_cell @ (weights * self._values), in_cell @ weights), self._overall_mean)
        residuals = np.sqrt(weights) * np.nan_to_num(self._values - center[cell_of_window])
        seasons = Seasons(center[cell_of_slot], points[cell_of_slot], (in_cell @ self._sizes)[cell_of_slot])
        return _Fit(seasons, squared_error=(residuals**2).sum(0), cells=(points > 0).sum(0)), residuals

    def design_effect(self, residuals: Floats, squared_error: Floats) -> Floats:
        """How many windows count as one independent point. Windows of the same date share that date's level."""
        daily_sums = self._in_date @ residuals
        return np.maximum(ratio((daily_sums**2).sum(0), squared_error, 1), 1)

    def is_better(self, candidate: _Fit, best: _Fit, design_effect: Floats | float) -> Bools:
        """An F-test of the candidate's extra cells: (error saved / extra cells) / (error left / freedom left)."""
        error_saved = best.squared_error - candidate.squared_error
        extra_cells = np.maximum(candidate.cells - best.cells, 1)
        freedom_left = np.maximum(self._points - candidate.cells, 1)
        f_ratio = ratio(error_saved / extra_cells, candidate.squared_error * design_effect / freedom_left, np.inf)
        is_significant = fdtrc(extra_cells, freedom_left, np.maximum(f_ratio, 0)) < _SIGNIFICANCE
        is_material = error_saved > _ROUNDING_ERROR * (self._weights * self._values**2).sum(0)
        return is_significant & is_material & (self._points >= _MIN_POINTS_PER_CELL * candidate.cells)


def yearly_harmonics(windows: list[Window]) -> Floats:
    """A row for each window: the year's first two sines and cosines."""
    years = np.array([(window.start - EPOCH) / _YEAR for window in windows])
    angles = 2 * np.pi * years[:, np.newaxis] * _HARMONICS
    return np.hstack([np.sin(angles), np.cos(angles)])


def fit_yearly(windows: list[Window], residuals: Floats) -> Floats:
    """Each series' least-squares weights on the harmonics: zero unless a year of windows clearly follows them."""
    if len(windows) < _MIN_YEARLY_WINDOWS or windows[-1].end - windows[0].start < _MIN_YEARLY_SPAN:
        return np.zeros((YEARLY_TERMS, residuals.shape[1]))
    harmonics = yearly_harmonics(windows)
    residuals = np.nan_to_num(residuals, posinf=0, neginf=0)
    weights = np.linalg.pinv(harmonics) @ residuals
    explained = ((harmonics @ weights) ** 2).sum(0)
    return np.where(explained > _MIN_YEARLY_SHARE * (residuals**2).sum(0), weights, 0.0)
