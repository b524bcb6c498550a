"""Charts a set of series, window after window."""

from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import numpy as np
from scipy.special import stdtr, stdtrit

from driftloop.core.alarms import budget
from driftloop.core.alarms.calibration.calibrated import Calibration
from driftloop.core.alarms.calibration.textbook import Textbook
from driftloop.core.alarms.chart_result import ChartPoint, ChartResult, Signal
from driftloop.core.alarms.charts.rules import LONGEST, RULE_SETS
from driftloop.core.alarms.charts.specs import CHARTS, MEMORY_WINDOWS
from driftloop.core.alarms.fixed_limits import FixedLimits, signal_sequential, signal_stale
from driftloop.core.alarms.limits import Limits
from driftloop.core.data.arrays import Array, Bools, Floats, nanmean
from driftloop.core.data.series import Key, MetricHistory, MetricValues, Series
from driftloop.core.data.settings import AlarmSettings, Sequential
from driftloop.core.data.windows import Calendar, Window

_NEAR_MISS = 5  # a window is a warning if it would have alarmed under this many times the budget

Edges = tuple[Floats, Floats]


def enough_windows(calendar: Calendar) -> int:
    """Limits learn from quiet windows until they rest on this many."""
    return max(28, timedelta(days=28) // calendar.size)


class ControlChartSet:
    def __init__(
        self, series: list[Series], reference: MetricHistory, settings: AlarmSettings, calendar: Calendar, share: float,
        anchored: Bools | None = None, afresh: bool = False,
    ) -> None:  # fmt: skip
        """`share` is its part of the monitor's budget. `afresh` says that some series have no reference windows."""
        self.series, self._settings, self._calendar = series, settings, calendar
        self.index = {one.key: index for index, one in enumerate(series)}
        self.place = self.index  # OLD-API
        self._chance = share * budget.per_window(settings.false_per_year, calendar)
        self._on = np.flatnonzero([one.family != "none" and not one.unavailable_reason for one in series])
        self._charted = [series[index] for index in self._on]
        self._charted_place = {one.key: index for index, one in enumerate(self._charted)}
        self._anchored = np.zeros(len(self._on), bool) if anchored is None else anchored[self._on]
        self._is_share = np.array([one.noise == "share" for one in self._charted], bool)
        self._columns = np.array([one.column for one in self._charted])
        self._side = np.array([one.side for one in self._charted], int)
        self._least_rows = np.array([one.least_rows for one in self._charted], int)
        self._shown = ~np.array([one.store_on_alarm_only for one in self._charted], bool)
        self._fixed = FixedLimits(series, settings)
        kept = [row for row, window in enumerate(reference.windows) if not settings.muted(window)]
        self._history = reference.select(kept, self._on)
        self._carried = len(kept) * afresh
        self._enough = 0 if settings.textbook else self._carried + enough_windows(calendar)
        self._recent: deque[ChartPoint] = deque(maxlen=MEMORY_WINDOWS)
        self._scores: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY_WINDOWS)
        self._calibrate(len(self._history.windows))

    @property
    def windows_learnt(self) -> int:
        return self._calibrated_on - self._carried

    @property
    def learning(self) -> bool:
        return self._calibrated_on < self._enough

    @property
    def windows_wanted(self) -> int:
        return max(self._enough - len(self._history.windows), 0)

    def learn(self, quiet: list[tuple[Window, MetricValues]]) -> None:
        """Tighten the limits, at set counts of windows, so that a catch-up does as a live run would."""
        if not (quiet := quiet[: self.windows_wanted]):
            return
        self._history = self._history.extend(
            MetricHistory.of(len(self.series), quiet).select(range(len(quiet)), self._on)
        )
        count = self._calibrated_on
        while (
            count
            < (following := min(count + 1 + (count - self._carried) // 8, self._enough))
            <= len(self._history.windows)
        ):
            count = following
        if count != self._calibrated_on:
            self._calibrate(count)

    def _calibrate(self, count: int) -> None:
        self._calibrated_on = count
        self._scores.clear()
        history = self._history.select(range(count), range(len(self._on)))
        names = ("we1", *self._settings.charts)
        self.model: Calibration | Textbook
        if self._settings.textbook:
            self.model, self._freedom, self._floor = Textbook(self._charted, history), np.full(len(self._on), 1e6), 0.0
            self._armed = self._shown & np.array([not one.metric.startswith("rank_") for one in self._charted], bool)
            self._limits = {name: np.full((2, len(self._on)), CHARTS[name].textbook_limit) for name in names}
            return
        self.model = model = Calibration(self._charted, history, self._calendar, self._anchored)
        self._freedom, self._floor = model.freedom, self._settings.min_effect
        shares = budget.weights(self._charted)
        self._armed = shares > 0
        typical = model.typical()
        floor = np.nan_to_num(np.abs(typical.standardise(typical.center + self._floor * typical.unit)))
        ceilings = np.array([2 * stdtr(model.freedom, -floor * (1 if name == "we1" else 1.4)) for name in names])
        chances = budget.allocate(self._chance, np.tile(shares / len(names), (len(names), 1)), ceilings)
        # A one-sided series spends on one tail what the others spend on two.
        chances = np.where(self._armed, chances * np.where(self._side == 0, 1, 2), 2 * stdtr(1e6, -3))
        self._limits = {}
        for name, chance in zip(names, chances, strict=True):
            detector, levels = CHARTS[name], np.minimum([chance, _NEAR_MISS * chance], 0.5)
            sigmas = -stdtrit(model.freedom, levels / 2)
            self._limits[name] = detector.limit(levels, sigmas) * np.sqrt(model.inflation(detector.weights))

    def history(self) -> tuple[MetricHistory, dict[Key, int]]:
        """The windows that the limits rest on, and the place of each charted series in them."""
        return self._history, self._charted_place

    def resume(self, history: list[ChartPoint]) -> None:
        """Resume after these windows."""
        self._recent.extend(history)
        self._scores.clear()

    def limits(self, window: Window, metric_values: MetricValues) -> tuple[Floats, Floats]:
        """Each series' lower and upper limit, without charting the window."""
        return self._bounds(self.expect(ChartPoint(window, metric_values)), metric_values)

    def center(self, point: ChartPoint, key: Key) -> float:
        return float(self.expect(point).center[self._charted_place[key]])

    def upper_limits(self, window: Window, metric_values: MetricValues) -> Floats:
        """Each series' upper limit, without charting the window."""
        return self.limits(window, metric_values)[1]

    def evaluate(
        self,
        point: ChartPoint,
        restarts: dict[str, datetime] | None = None,
        sequential: Sequence[Sequential] = (),
        label: str | None = None,
    ) -> ChartResult:
        """`restarts` gives, for columns that have recovered, the time before which their charts forget."""
        if len(self._scores) != len(self._recent):
            self._scores.extend(self._score(past, self.expect(past)) for past in self._recent)
        limits = self.expect(point)
        self._recent.append(point)
        self._scores.append(self._score(point, limits))
        recent = [past.window for past in self._recent]
        z, effect = (np.array(part) for part in zip(*self._scores, strict=True))
        for column, moment in (restarts or {}).items():
            z[: sum(window.start < moment for window in recent), self._columns == column] = np.nan
        lower, upper = self._bounds(limits, point.metric_values)
        signals, near_miss = self._signals(z, effect, limits, (lower[self._on], upper[self._on]))
        chart_result = ChartResult(
            series=self.series,
            index=self.index,
            metric_values=point.metric_values,
            center=self._spread(limits.center),
            lower=lower,
            upper=upper,
            unit=self._spread(limits.unit),
            sigma=self._spread(limits.sigma / limits.unit),
            p_values=self._spread(2 * stdtr(self._freedom, -np.abs(z[-1]))),
            near_miss=self._spread(near_miss, False),
            noise=self._spread(limits.sigma),
            signals=signals,
            recent=recent,
            z=self._spread(z),
            effect=self._spread(effect),
        )
        self._fixed.signal(chart_result, self._recent)
        if point.stale:
            signal_stale(chart_result)
        signal_sequential(chart_result, self._recent, sequential, label)
        return chart_result

    judge = evaluate  # OLD-API

    def expect(self, point: ChartPoint) -> Limits:
        return self.model.at(point.window, point.metric_values.sizes[self._on], point.volume)

    def _score(self, point: ChartPoint, limits: Limits) -> tuple[Floats, Floats]:
        values = np.nan * limits.center if self._settings.muted(point.window) else point.metric_values.values[self._on]
        values = np.where(point.metric_values.sizes[self._on] < self._least_rows, np.nan, values)
        return limits.standardise(values), limits.effect(values)

    def _bounds(self, limits: Limits, metric_values: MetricValues) -> tuple[Floats, Floats]:
        width, least = self._limits["we1"][0], self._floor * limits.unit * self._armed
        lower = np.where(self._side > 0, np.nan, np.minimum(limits.bound(-width), limits.center - least))
        upper = np.where(self._side < 0, np.nan, np.maximum(limits.bound(width), limits.center + least))
        lower, upper = (self._spread(np.where(self._is_share, np.clip(side, 0, 1), side)) for side in (lower, upper))
        return self._fixed.over(lower, upper, metric_values.sizes)

    def _spread(self, values: Array, fill: float = np.nan) -> Array:
        """From the charted series to all of them."""
        out = np.full((*values.shape[:-1], len(self.series)), fill, values.dtype)
        out[..., self._on] = values
        return out

    def _signals(
        self, z: Floats, effect: Floats, limits: Limits, bounds: tuple[Floats, Floats]
    ) -> tuple[list[Signal], Bools]:
        textbook, floor = self._settings.textbook, self._floor
        live = np.isfinite(z[-1]) & ~self._fixed.applies[self._on]
        found: dict[tuple[int, str], Signal] = {}

        def note(rule: str, direction: Array, hits: Bools, alarm: Bools, edges: Callable[[], Edges]) -> None:
            hits = hits & live & (direction != 0) & (direction * self._side >= 0) & (alarm | self._shown)
            lower, upper = edges() if hits.any() else bounds
            for at in np.flatnonzero(hits).tolist():
                signal = Signal(int(self._on[at]), rule, int(direction[at]), bool(alarm[at]), lower[at], upper[at])
                found.setdefault((at, rule), signal)

        def around(width: Floats | float) -> Callable[[], Edges]:
            return lambda: (limits.bound(-width), limits.bound(width))

        # Capped, one wild window cannot hold a chart with memory in alarm for weeks.
        cap = np.inf if textbook else np.maximum(0.8 * self._limits["we1"][0], 3)
        near_miss, never = np.zeros((2, len(self._on)), bool)
        for name, (alarm_limit, near_limit) in self._limits.items():
            single = name == "we1"
            statistic = CHARTS[name].statistic(z if single else np.clip(z, -cap, cap))
            direction, size = np.sign(statistic), np.abs(statistic)
            moved = direction * (effect[-1] if single else nanmean(effect[-3:]))
            # The newest point must take part, or a chart's memory would alarm on what is already over.
            current = (direction * z[-1] > 1) & (direction * effect[-1] >= moved / 4)
            real = self._armed & (textbook | ((moved >= floor) & current))
            alarm = real & (size > alarm_limit)
            near_miss |= real & live & (size > near_limit) & (direction * self._side >= 0)
            note(name, direction, alarm, alarm, (lambda: bounds) if single else around(alarm_limit))
            usual = CHARTS[name].textbook_limit
            note(name, direction, (size > usual) & (textbook | (moved >= floor / 2)), never, around(usual))
        for name, rule in RULE_SETS[self._settings.rules].items():
            direction = rule.flag(z[-LONGEST:])[-1]
            matters = (textbook or not rule.one_sided) | (direction * effect[-1] >= floor / 2)
            note(name, direction, matters, self._armed & textbook, around(rule.zone))
        return list(found.values()), near_miss
