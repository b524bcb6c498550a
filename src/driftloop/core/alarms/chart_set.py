"""Runs the control charts of a set of series, window after window."""

from collections import deque
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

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
from driftloop.core.alarms.signals.stale_logs import add_stale_signal
from driftloop.core.data.arrays import Bools, Floats
from driftloop.core.data.series import Key, MetricHistory, MetricValues, Series
from driftloop.core.data.settings import AlarmSettings, Sequential
from driftloop.core.data.windows import Calendar, Window

# Limits go on learning from in-control windows until they rest on both of these.
_ENOUGH_WINDOWS = 28
_ENOUGH_TIME = timedelta(days=28)
_RECALIBRATION_DIVISOR = 8  # calibrating is slow, so it is repeated only when the windows have grown by an eighth


class ControlChartSet:
    """The control charts of many series, which share one false-alarm budget.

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
        self._design = self._calibrate()

        self._recent: deque[ChartPoint] = deque(maxlen=MEMORY_WINDOWS)
        self._recent_scores: deque[Scores] = deque(maxlen=MEMORY_WINDOWS)  # emptied when they must be recomputed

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
            self._design = self._calibrate()
            self._recent_scores.clear()

    def resume(self, recent: list[ChartPoint]) -> None:
        """Carry on after these windows, which an earlier run evaluated."""
        self._recent.extend(recent)
        self._recent_scores.clear()

    def limits_for(self, point: ChartPoint) -> Limits:
        """Where the charted series are expected in this window."""
        sizes = point.metric_values.sizes[self.charted.positions]
        return self._design.model.at(point.window, sizes, point.traffic_level)

    def expected_value(self, point: ChartPoint, key: Key) -> float:
        """The centre of one series' chart in this window."""
        return float(self.limits_for(point).center[self.charted.index[key]])

    def upper_limits(self, window: Window, metric_values: MetricValues) -> Floats:
        """Each series' upper control limit, without charting the window."""
        return self._bounds(self.limits_for(ChartPoint(window, metric_values)), metric_values).upper

    def evaluate(
        self,
        point: ChartPoint,
        restarts: Mapping[str, datetime] | None = None,
        sequential: Sequence[Sequential] = (),
        label: str | None = None,
    ) -> ChartResult:
        """Chart the next window.

        `restarts` gives, for columns that have recovered, the time before which their charts forget. `sequential`
        are the detectors to run beside the charts, and `label` is the column whose errors they may read.
        """
        limits = self.limits_for(point)
        self._append(point, limits)
        result = self._run_charts(point, limits, self._stacked_scores(restarts or {}))
        self._fixed_limits.add_signals(result, self._recent)
        if point.stale:
            add_stale_signal(result)
        add_sequential_signals(result, self._recent, sequential, label)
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

    def _append(self, point: ChartPoint, limits: Limits) -> None:
        if not self._recent_scores:
            self._recent_scores.extend(self._score(past, self.limits_for(past)) for past in self._recent)
        self._recent.append(point)
        self._recent_scores.append(self._score(point, limits))

    def _score(self, point: ChartPoint, limits: Limits) -> Scores:
        """One window's z and effect. They are NaN if it is muted, and for a series with too few rows."""
        positions = self.charted.positions
        values = np.where(
            point.metric_values.sizes[positions] < self.charted.min_rows, np.nan, point.metric_values.values[positions]
        )
        if self._settings.muted(point.window):
            values[:] = np.nan
        return Scores(limits.standardise(values), limits.effect(values))

    def _stacked_scores(self, restarts: Mapping[str, datetime]) -> Scores:
        """The scores with a row for each recent window, leaving out each column's z from before its restart."""
        z = np.array([scores.z for scores in self._recent_scores])
        effect = np.array([scores.effect for scores in self._recent_scores])
        for column, restart in restarts.items():
            forgotten = len([point for point in self._recent if point.window.start < restart])
            z[:forgotten, self.charted.columns == column] = np.nan
        return Scores(z, effect)

    def _run_charts(self, point: ChartPoint, limits: Limits, scores: Scores) -> ChartResult:
        """The result of the control charts and run rules alone."""
        bounds = self._bounds(limits, point.metric_values)
        finder = SignalFinder(self.charted, self._design, self._settings, scores, limits, bounds)
        signals, near_miss = finder.find(skip=self._fixed_limits.applies)
        expand = self.charted.expand
        return ChartResult(
            series=self.series,
            index=self.index,
            metric_values=point.metric_values,
            center=expand(limits.center),
            lower=bounds.lower,
            upper=bounds.upper,
            unit=expand(limits.unit),
            standard_error=expand(limits.sigma),
            effect_sigma=expand(limits.sigma / limits.unit),
            p_values=expand(2 * stdtr(self._design.freedom, -np.abs(scores.z[-1]))),
            near_miss=expand(near_miss, False),
            signals=signals,
            recent=[past.window for past in self._recent],
            z=expand(scores.z),
            effect=expand(scores.effect),
        )

    def _bounds(self, limits: Limits, metric_values: MetricValues) -> Bounds:
        """Every series' limits for a single point: its fixed ones if it has any, or else its chart's."""
        charted, design = self.charted, self._design
        min_effect = np.where(design.can_alarm, design.min_effect, 0.0)
        lower, upper = limits.bounds(design.limits[SINGLE_POINT].alarm, min_effect)
        lower = np.where(charted.side > 0, np.nan, lower)
        upper = np.where(charted.side < 0, np.nan, upper)
        lower = np.where(charted.is_share, np.clip(lower, 0, 1), lower)
        upper = np.where(charted.is_share, np.clip(upper, 0, 1), upper)
        return self._fixed_limits.override(Bounds(charted.expand(lower), charted.expand(upper)), metric_values.sizes)
