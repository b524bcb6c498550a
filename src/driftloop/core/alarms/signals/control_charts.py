"""Signals from the control charts and the run rules."""

from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.chart_result import SINGLE_POINT, Signal
from driftloop.core.alarms.charted_series import ChartedSeries
from driftloop.core.alarms.charts.rules import LONGEST_RULE, RULE_SETS, Rule
from driftloop.core.alarms.charts.specs import CHARTS, TEXTBOOK_SIGMAS
from driftloop.core.alarms.design import ChartDesign
from driftloop.core.alarms.limits import Bounds, Limits
from driftloop.core.data.arrays import Array, Bools, Floats, nanmean
from driftloop.core.data.settings import AlarmSettings

# A chart with memory sees each z capped at this share of the single-point limit. Otherwise one wild window would
# hold it in alarm for weeks.
_CAP_SHARE = 0.8
_EFFECT_WINDOWS = 3  # such a chart's effect is the mean over this many windows
# The newest point must take part in an alarm, or a chart's memory would alarm on what is already over.
_MIN_NEWEST_Z = 1
_MIN_NEWEST_EFFECT_SHARE = 1 / 4
_WARNING_EFFECT_SHARE = 1 / 2  # of the minimum effect, which is enough for a warning


class Scores(NamedTuple):
    """How far the charted series are from their centres. See `Limits`."""

    z: Floats
    effect: Floats
    memory_width: Floats | float = 1.0  # by series, how many times wider than designed the charts with memory are


class SignalFinder:
    """Runs every chart and run rule on the newest window.

    With calibrated limits, an alarm needs a chart beyond its limit and a change of at least the minimum effect. Run
    rules, and charts beyond their textbook limit, only warn. With textbook limits, they all alarm.
    """

    def __init__(
        self,
        charted: ChartedSeries,
        design: ChartDesign,
        settings: AlarmSettings,
        scores: Scores,
        limits: Limits,
        bounds: Bounds,
    ) -> None:
        """`scores` has a row for each recent window. `bounds` are every series' limits for a single point."""
        self._charted = charted
        self._design = design
        self._settings = settings
        self._z, self._effect, self._memory_width = scores
        self._limits = limits
        self._bounds = bounds
        self._eligible = np.isfinite(self._z[-1])
        self._may_warn = charted.always_stored
        self._signals: dict[tuple[int, str], Signal] = {}

    def find(self, skip: Bools, *, alarms_only: bool = False) -> tuple[list[Signal], Bools]:
        """The signals, and which charted series nearly alarmed. `skip` marks, among all series, those to leave out."""
        self._eligible &= ~skip[self._charted.positions]
        self._may_warn = self._charted.always_stored & (not alarms_only)
        near_miss = np.zeros(len(self._charted), bool)
        for name in self._design.limits:
            near_miss |= self._run_chart(name)
        if self._settings.textbook or not alarms_only:
            for name, rule in RULE_SETS[self._settings.rules].items():
                self._run_rule(name, rule)
        return list(self._signals.values()), near_miss

    def _run_chart(self, name: str) -> Bools:
        """Record one chart's alarms and warnings, and return its near misses."""
        chart, limits = CHARTS[name], self._design.limits[name]
        single_point = name == SINGLE_POINT
        statistic = chart.statistic(self._z if single_point else self._capped_z())
        direction, size = np.sign(statistic), np.abs(statistic)
        effect = direction * (self._effect[-1] if single_point else nanmean(self._effect[-_EFFECT_WINDOWS:]))

        may_alarm = self._design.can_alarm
        warnings = size > chart.textbook_limit
        if not self._settings.textbook:
            may_alarm = may_alarm & (effect >= self._design.min_effect) & self._is_current(direction, effect)
            warnings &= effect >= self._design.min_effect * _WARNING_EFFECT_SHARE
        alarms = may_alarm & (size > limits.alarm)

        self._record(name, direction, alarms, is_alarm=alarms, width=None if single_point else limits.alarm)
        self._record(name, direction, warnings, is_alarm=np.zeros_like(alarms), width=chart.textbook_limit)
        return may_alarm & self._eligible & (size > limits.near_miss) & (direction * self._charted.side >= 0)

    def _run_rule(self, name: str, rule: Rule) -> None:
        direction = rule.flag(self._z[-LONGEST_RULE:])[-1]
        hits = direction != 0
        if rule.detects_shift and not self._settings.textbook:
            hits &= direction * self._effect[-1] >= self._design.min_effect * _WARNING_EFFECT_SHARE
        is_alarm = self._design.can_alarm if self._settings.textbook else np.zeros_like(hits)
        self._record(name, direction, hits, is_alarm=is_alarm, width=rule.zone)

    def _capped_z(self) -> Floats:
        if self._settings.textbook:
            return self._z
        cap = np.maximum(_CAP_SHARE * self._design.limits[SINGLE_POINT].alarm, TEXTBOOK_SIGMAS)
        return np.clip(self._z / self._memory_width, -cap, cap)

    def _is_current(self, direction: Floats, effect: Floats) -> Bools:
        """Does the newest point show the change too?"""
        leans_that_way = direction * self._z[-1] > _MIN_NEWEST_Z
        return leans_that_way & (direction * self._effect[-1] >= effect * _MIN_NEWEST_EFFECT_SHARE)

    def _record(
        self, rule: str, direction: Array, hits: Bools, *, is_alarm: Bools, width: Floats | float | None
    ) -> None:
        """Add a signal for each hit, unless that rule has already signalled on that series.

        The signal's limits are `width` sigmas from the centre, or with None, the limits for a single point.
        """
        charted = self._charted
        on_watched_side = (direction != 0) & (direction * charted.side >= 0)
        hits = hits & self._eligible & on_watched_side & (is_alarm | self._may_warn)
        if not hits.any():
            return
        if width is None:
            lower, upper = self._bounds.lower[charted.positions], self._bounds.upper[charted.positions]
        else:
            lower, upper = self._limits.bound(-width), self._limits.bound(width)
        for hit in np.flatnonzero(hits).tolist():
            position = int(charted.positions[hit])
            signal = Signal(position, rule, int(direction[hit]), bool(is_alarm[hit]), lower[hit], upper[hit])
            self._signals.setdefault((position, rule), signal)
