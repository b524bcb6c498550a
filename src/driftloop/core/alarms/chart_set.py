"""Runs the control charts of a set of series, window after window."""

from collections import deque
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from driftloop.core.alarms import budget
from driftloop.core.alarms.calibration.calibrated import Calibration
from driftloop.core.alarms.calibration.textbook import Textbook
from driftloop.core.alarms.chart_result import SINGLE_POINT, ChartPoint, ChartResult
from driftloop.core.alarms.charted_series import ChartedSeries
from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.alarms.design import ChartDesign, calibrated_design, textbook_design
from driftloop.core.alarms.limits import Bounds, Limits
from driftloop.core.alarms.signals.control_charts import Scores, SignalFinder
from driftloop.core.alarms.signals.fixed_limits import FixedLimits
from driftloop.core.alarms.signals.sequential import add_sequential_signals
from driftloop.core.data.arrays import Bools, Floats
from driftloop.core.data.series import MetricHistory, MetricValues, Series
from driftloop.core.data.settings import AlarmSettings, Sequential
from driftloop.core.data.windows import Calendar, Window

# Limits go on learning from in-control windows until they rest on both of these.
_ENOUGH_WINDOWS = 28
_ENOUGH_TIME = timedelta(days=28)
_RECALIBRATION_DIVISOR = 8  # calibrating is slow, so it is repeated only when the windows have grown by an eighth


class ScoredPoint(NamedTuple):
    """A window's charted series against the reference. A value is NaN if it is muted, or rests on too few rows."""

    values: Floats
    limits: Limits
    scores: Scores


class ControlChartSet:
    """The control charts of many series against the reference, which share one false-alarm budget.

    Give it windows in order. `evaluate` charts one, and `learn` tightens the limits with those that were in control.
    """

    def __init__(
        self,
        series: list[Series],
        reference: MetricHistory,
        settings: AlarmSettings,
        calendar: Calendar,
        budget_share: float,
        *,
        anchored: Bools | None = None,
        relearn: bool = False,
    ) -> None:
        """Calibrate on the reference's windows.

        `budget_share` is this set's part of the monitor's budget. `anchored` marks the series that keep the
        reference's pooled value as their level. `relearn` says that some series have no values in the reference's
        windows, so those windows do not count towards having learnt enough.
        """
        self.series = series
        self.index = {each.key: position for position, each in enumerate(series)}
        self.charted = ChartedSeries(series)
        self._settings = settings
        self._calendar = calendar
        self._chance_per_window = budget_share * budget.chance_per_window(settings.false_per_year, calendar)
        self._anchored = np.zeros(len(self.charted), bool) if anchored is None else anchored[self.charted.positions]
        self._fixed_limits = FixedLimits(series, settings)

        unmuted = [row for row, window in enumerate(reference.windows) if not settings.muted(window)]
        self.history = reference.select(unmuted, self.charted.positions)  # the in-control windows of charted series
        self._uncounted_windows = len(unmuted) if relearn else 0
        enough = max(_ENOUGH_WINDOWS, _ENOUGH_TIME // calendar.size)
        self._target_windows = 0 if settings.textbook else self._uncounted_windows + enough
        self._calibration_windows = len(unmuted)
        self.design = self._calibrate()

        self.points: deque[ChartPoint] = deque(maxlen=MEMORY_WINDOWS)
        self._scored: deque[ScoredPoint] = deque(maxlen=MEMORY_WINDOWS)  # emptied when they must be recomputed

    @property
    def windows_learnt(self) -> int:
        """How many windows the limits rest on."""
        return self._calibration_windows - self._uncounted_windows

    @property
    def is_learning(self) -> bool:
        return self._calibration_windows < self._target_windows

    @property
    def windows_wanted(self) -> int:
        """How many more in-control windows `learn` would use."""
        return max(self._target_windows - len(self.history.windows), 0)

    @property
    def scored(self) -> deque[ScoredPoint]:
        """Each of `points` against the present limits."""
        if not self._scored:
            self._scored.extend(self._score(point) for point in self.points)
        return self._scored

    def learn(self, in_control: list[tuple[Window, MetricValues]]) -> None:
        """Tighten the limits with these windows, if they still want any."""
        wanted = in_control[: self.windows_wanted]
        if not wanted:
            return
        new_history = MetricHistory.of(len(self.series), wanted).select(range(len(wanted)), self.charted.positions)
        self.history = self.history.extend(new_history)
        count = self._last_calibration_count()
        if count != self._calibration_windows:
            self._calibration_windows = count
            self.design = self._calibrate()
            self._scored.clear()

    def resume(self, recent: list[ChartPoint]) -> None:
        """Carry on after these windows, which an earlier run evaluated."""
        self.points.extend(recent)
        self._scored.clear()

    def limits_for(self, point: ChartPoint, shift: Floats | float = 0.0) -> Limits:
        """Where the charted series are expected in this window, if their centres have moved by `shift`."""
        sizes = point.metric_values.sizes[self.charted.positions]
        return self.design.model.at(point.window, sizes, shift)

    def upper_limits(self, window: Window, metric_values: MetricValues) -> Floats:
        """Each series' upper control limit, without charting the window."""
        return self._bounds(self.limits_for(ChartPoint(window, metric_values)), metric_values).upper

    def evaluate(
        self, point: ChartPoint, sequential: Sequence[Sequential] = (), label: str | None = None
    ) -> ChartResult:
        """Chart the next window.

        `sequential` are the detectors to run beside the charts, and `label` is the column whose errors they may read.
        """
        self.scored.append(self._score(point))
        self.points.append(point)
        z = np.array([past.scores.z for past in self.scored])
        effect = np.array([past.scores.effect for past in self.scored])
        result = self.run_charts(self.scored[-1].limits, Scores(z, effect))
        add_sequential_signals(result, self.points, sequential, label)
        return result

    def run_charts(self, limits: Limits, scores: Scores, *, alarms_only: bool = False) -> ChartResult:
        """Run the charts and fixed limits on the newest window, given its limits and every window's scores."""
        metric_values = self.points[-1].metric_values
        bounds = self._bounds(limits, metric_values)
        finder = SignalFinder(self.charted, self.design, self._settings, scores, limits, bounds)
        signals, near_miss = finder.find(skip=self._fixed_limits.applies, alarms_only=alarms_only)
        expand = self.charted.expand
        result = ChartResult(
            series=self.series,
            index=self.index,
            metric_values=metric_values,
            center=expand(limits.center),
            lower=bounds.lower,
            upper=bounds.upper,
            unit=expand(limits.unit),
            standard_error=expand(limits.sigma),
            effect_sigma=expand(limits.sigma / limits.unit),
            p_values=expand(2 * stdtr(self.design.freedom, -np.abs(scores.z[-1]))),
            near_miss=expand(near_miss, False),
            signals=signals,
            points=list(self.points),
            z=expand(scores.z),
            effect=expand(scores.effect),
        )
        self._fixed_limits.add_signals(result, self.points)
        return result

    def _last_calibration_count(self) -> int:
        """The largest count of windows, up to those in hand, at which the limits are due to be calibrated.

        The counts are fixed, so a catch-up that learns many windows at once gets the same limits as a live run.
        """
        count = self._calibration_windows
        while count < self._target_windows:
            step = 1 + (count - self._uncounted_windows) // _RECALIBRATION_DIVISOR
            next_count = min(count + step, self._target_windows)
            if next_count > len(self.history.windows):
                break
            count = next_count
        return count

    def _calibrate(self) -> ChartDesign:
        history = self.history.select(range(self._calibration_windows), range(len(self.charted)))
        if self._settings.textbook:
            return textbook_design(Textbook(self.charted.series, history), self.charted, self._settings)
        model = Calibration(self.charted.series, history, self._calendar, self._anchored)
        return calibrated_design(model, self.charted, self._settings, self._chance_per_window)

    def _score(self, point: ChartPoint) -> ScoredPoint:
        positions, limits = self.charted.positions, self.limits_for(point)
        has_too_few_rows = point.metric_values.sizes[positions] < self.charted.min_rows
        values = np.where(has_too_few_rows, np.nan, point.metric_values.values[positions])
        if self._settings.muted(point.window):
            values[:] = np.nan
        return ScoredPoint(values, limits, Scores(limits.standardise(values), limits.effect(values)))

    def _bounds(self, limits: Limits, metric_values: MetricValues) -> Bounds:
        """Every series' limits for a single point: its fixed ones if it has any, or else its chart's."""
        charted, design = self.charted, self.design
        min_effect = np.where(design.can_alarm, design.min_effect, 0.0)
        lower, upper = limits.bounds(design.limits[SINGLE_POINT].alarm, min_effect)
        lower = np.where(charted.side > 0, np.nan, lower)
        upper = np.where(charted.side < 0, np.nan, upper)
        lower = np.where(charted.is_share, np.clip(lower, 0, 1), lower)
        upper = np.where(charted.is_share, np.clip(upper, 0, 1), upper)
        return self._fixed_limits.override(Bounds(charted.expand(lower), charted.expand(upper)), metric_values.sizes)
