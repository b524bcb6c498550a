"""Control charts against the recent past, which show what has just happened.

They are the reference's charts, with the same cycles and the same budget. But each series' centre follows its recent
level, and its limits widen to the steps that it has lately taken. See `RecentNormal`.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.budget import DEFAULT_FALSE_PER_YEAR
from driftloop.core.alarms.chart_result import SINGLE_POINT, ChartResult
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.alarms.charts.specs import CHARTS, MEMORY_WINDOWS
from driftloop.core.alarms.exclusions import Exclusion, configured_exclusions, excluded_series
from driftloop.core.alarms.limits import Limits
from driftloop.core.alarms.recent_normal import RecentNormal
from driftloop.core.alarms.signals.control_charts import Scores
from driftloop.core.data.arrays import Bools, Floats, nanmean, nanmedian, ratio
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.statistics.registry import SEQUENTIAL

# A steady series learns from a window only this many later, so that a small change is not learnt before it has alarmed.
_LAG_WINDOWS = 7
_LAG_LONG_WINDOWS = 3  # if they are longer than a day
# Slow drift is reported once a series is in alarm against the reference, and has stood this many sigmas from it on
# average. It can be reported again after it has been back within the second figure for as long as the charts remember.
DEPARTED_WINDOWS = 7
_DEPARTED_MIN_Z = 1.5
_RETURNED_MAX_Z = 1


class _Rows(NamedTuple):
    """The remembered windows around the recent centre, by window and series."""

    values: Floats  # NaN where they are excluded, or from before a restart
    limits: Limits  # before they are widened
    per_shift: Floats  # how far a shift of 1 moves the centre

    @property
    def errors(self) -> Floats:
        return ratio(self.values - self.limits.center, self.limits.sigma)


class RecentCharts:
    """Call `evaluate` once the reference's charts have had a window, and then `learn`.

    `faults` are the rows to leave out, beside the holidays and mutes of the settings.
    """

    def __init__(self, reference: ControlChartSet, settings: AlarmSettings, calendar: Calendar) -> None:
        self.charted = reference.charted
        self.normal = RecentNormal.of_reference(len(self.charted))
        self._reference = reference
        self._settings = settings
        self._days = calendar.size / DAY
        self._newest_rows: _Rows | None = None

    def evaluate(self, against_reference: ChartResult, faults: Sequence[Exclusion]) -> ChartResult:
        """Chart the newest window."""
        self.normal.advance(self._days)
        rows = self._newest_rows = self._rows(faults)
        center, sigma, skew, unit = rows.limits.center, rows.limits.sigma, rows.limits.skew, rows.limits.unit
        width = self.normal.width
        limits = Limits(center, sigma * width, skew * width, unit)
        newest = Limits(center[-1], limits.sigma[-1], limits.skew[-1], unit[-1])
        scores = Scores(limits.standardise(rows.values), limits.effect(rows.values), self.normal.memory_width)
        result = self._reference.run_charts(newest, scores, alarms_only=True)
        is_usual_blip = self.charted.expand(np.abs(rows.errors[-1]) <= self.normal.usual_blip, False)
        result.signals[:] = [
            signal for signal in result.signals if signal.rule != SINGLE_POINT or not is_usual_blip[signal.position]
        ]
        for signal in against_reference.signals:
            if signal.rule in SEQUENTIAL and signal.alarm and result.near_miss[signal.position]:
                result.signals.append(signal)
        return result

    def expected_value(self, position: int) -> float:
        """The recent centre of one charted series in the newest window."""
        return float(self._reference.limits_for(self._reference.points[-1], self.normal.shift).center[position])

    def learn(self, held: Bools) -> None:
        """Learn from one window of each series, but for the `held` ones, which are in a notice.

        That is the newest window of a series that keeps moving, and an earlier one of a steady series.
        """
        rows, normal = self._newest_rows, self.normal
        if rows is None or self._settings.textbook:
            return
        ewma, correlation = CHARTS["ewma"], self._reference.design.ewma_inflation
        lag = _LAG_WINDOWS if self._days <= 1 else _LAG_LONG_WINDOWS
        newest = len(rows.values) - 1
        row = np.where(normal.keeps_moving(correlation), newest, newest - lag)
        at_row = np.maximum(row, 0), np.arange(len(row))
        errors = normal.bounded(rows.errors)
        # Each series' EWMA is as it stood at that series' own window.
        age = row - np.arange(newest + 1)[:, np.newaxis]
        ewma_error = (np.nan_to_num(errors) * np.where(age >= 0, ewma.weights[::-1][np.maximum(age, 0)], 0)).sum(0)
        normal.learn(
            error=np.where(held | (row < 0), np.nan, errors[at_row]),
            ewma_error=ewma_error / np.sqrt(ewma.weights @ ewma.weights * correlation),
            step=ratio(errors[at_row] * rows.limits.sigma[at_row], rows.per_shift[at_row]),
            correlation=correlation,
            days=self._days,
        )

    def pass_over(self, chosen: Bools) -> None:
        """Learn the size of an episode that has passed in these series."""
        if chosen.any() and self._newest_rows is not None and not self._settings.textbook:
            largest = np.nan_to_num(np.abs(self._newest_rows.errors)).max(0)
            self.normal.remember_blip(np.where(chosen, largest, 0))
        self._restart(chosen)

    def _restart(self, chosen: Bools) -> None:
        """Have these charts forget an episode that is over, or their memory of it would alarm again."""
        self.normal.age = np.where(chosen, 0, self.normal.age).astype(np.int8)

    def adopt(self, chosen: Bools, since: datetime, faults: Sequence[Exclusion]) -> None:
        """Make these series' mean from that time on their centre."""
        if windows := len([point for point in self._reference.points if point.window.start >= since]):
            rows = self._rows(faults)
            gaps, sigma = (rows.values - rows.limits.center)[-windows:], rows.limits.sigma[-windows:]
            per_shift = np.where(np.isfinite(gaps), rows.per_shift[-windows:], np.nan)
            step = ratio(nanmean(gaps), nanmean(per_shift))
            self.normal.adopt(chosen, ratio(gaps, sigma), step, errors_left=ratio(gaps - step * per_shift, sigma))
        self.normal.is_reported = self.normal.is_reported | chosen
        self._restart(chosen)

    def follow_drift(self, chosen: Bools, faults: Sequence[Exclusion]) -> None:
        """Bring these series' centres up to where slow drift has taken them, and have them keep up with it."""
        if chosen.any():
            self.adopt(chosen, self._reference.points[-DEPARTED_WINDOWS].window.start, faults)
            self.normal.expect_movement(chosen)

    def widen(self, columns: Collection[str]) -> None:
        """Widen the limits after a notice on those columns, and by less for a monitor that allows more of them."""
        if not self._settings.textbook:
            own = np.isin(self.charted.columns, list(columns))
            self.normal.widen(own, strength=min(DEFAULT_FALSE_PER_YEAR / self._settings.false_per_year, 1))

    def departed(self, against_reference: ChartResult) -> list[int]:
        """The positions of the series that have lastingly left the reference, and that no notice has named."""
        rows, positions = self._newest_rows, self.charted.positions
        if rows is None or self._settings.textbook or len(rows.values) < DEPARTED_WINDOWS:
            return []
        z = np.where(np.isfinite(rows.values), against_reference.z[:, positions], np.nan)
        self._forget_reports_of(np.abs(nanmean(z)) < _RETURNED_MAX_Z)
        # The median, so that a few wild windows are not taken for a lasting change.
        typical_z = against_reference.alarms[positions] * nanmedian(np.nan_to_num(z[-DEPARTED_WINDOWS:]))
        is_new = (typical_z >= _DEPARTED_MIN_Z) & self.charted.shows_level & ~self.normal.is_reported
        departed: list[int] = positions[is_new].tolist()
        return departed

    def _forget_reports_of(self, is_back: Bools) -> None:
        """A column is back at the reference once all the series of its level are."""
        charted, normal = self.charted, self.normal
        is_away = charted.shows_level & ~(is_back & (normal.age >= MEMORY_WINDOWS))
        normal.is_reported = normal.is_reported & np.isin(charted.columns, charted.columns[is_away])

    def _rows(self, faults: Sequence[Exclusion]) -> _Rows:
        """The remembered windows, all against the centres as they now stand."""
        points, scored, shift = self._reference.points, self._reference.scored, self.normal.shift
        values = np.array([past.values for past in scored])
        logged = [point.logged or point.window for point in points]
        configured = [each for rows in logged for each in configured_exclusions(self._settings, self.charted, rows)]
        values[excluded_series([*faults, *configured], self.charted, logged)] = np.nan
        values[np.arange(len(values))[::-1, np.newaxis] >= self.normal.age] = np.nan
        values[(values == 0) & self.charted.is_rate] = np.nan  # an empty window is for the feed's checks

        # A share or a count that has moved has another noise and unit. The newest window's ratios serve for all.
        unshifted, shifted = scored[-1].limits, self._reference.limits_for(points[-1], shift)
        center = np.array([past.limits.center for past in scored])
        per_shift = np.where(self.charted.is_rate, center, 1)
        center = center + shift * per_shift
        limits = Limits(
            center=np.where(self.charted.is_share, np.clip(center, 0, 1), center),
            sigma=np.array([past.limits.sigma for past in scored]) * _ratio_or_one(shifted.sigma, unshifted.sigma),
            skew=np.broadcast_to(np.nan_to_num(shifted.skew), center.shape),
            unit=np.array([past.limits.unit for past in scored]) * _ratio_or_one(shifted.unit, unshifted.unit),
        )
        return _Rows(values, limits, per_shift)


def _ratio_or_one(top: Floats, bottom: Floats) -> Floats:
    return np.nan_to_num(ratio(top, bottom), nan=1)
