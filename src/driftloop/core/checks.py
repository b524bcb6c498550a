"""Runs the direct checks on each window: of its schema, its feeds and the model's health."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta

from driftloop.core.baseline import Baseline
from driftloop.core.data.conditions import Condition
from driftloop.core.data.formatting import capitalised
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.faults.checker import FeedChecker
from driftloop.core.health.checker import HealthChecker, HealthWindow
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.performance.label_baseline import LabelBaseline

# A threshold on one of these metrics says how much of it the user puts up with, so it replaces the check.
_METRIC_OF_CHECK = {"nulls": "missing_rate", "volume": "count", "recoded": "unseen_rate"}


class WindowChecks:
    """In each window, call `faults`, then `of_labels`, and then `learn` with the conditions that stood."""

    def __init__(
        self,
        baseline: Baseline,
        labels: LabelBaseline | None,
        settings: AlarmSettings,
        calendar: Calendar,
        horizon: timedelta,
        sensitive: Collection[str] = (),
    ) -> None:
        self.feeds = FeedChecker(baseline, calendar, sensitive)
        self.health = HealthChecker(baseline, labels, calendar)
        self._settings, self._calendar = settings, calendar
        self._muted_conditions: list[Condition] = []  # of the window being checked
        self._lookback = horizon + self.health.windows_remembered * calendar.size

    def faults(self, measurement: WindowMeasurement, expected_rows: float) -> list[Condition]:
        """The faults in the window's features, outputs and volume. A mute does not hide a broken schema."""
        self._muted_conditions = []
        window, of_schema = measurement.window, self._schema_faults(measurement)
        of_feeds = self.feeds.check(
            window,
            measurement.form,
            measurement.load_profile,
            expected_rows=expected_rows,
            is_holiday=bool(self._settings.holiday(window)),
            schema_breaks={condition.column for condition in of_schema},
        )
        return of_schema if self._settings.muted(window) else of_schema + self._unmuted(of_feeds, window)

    def of_labels(self, measurement: WindowMeasurement, spoilt: Sequence[Window]) -> list[Condition]:
        """Broken labels, a bad release or lasting harm. `spoilt` are the rows that faults have made unfit."""
        unfit = [*spoilt, *(period for period, _ in self._settings.mutes), *self._holidays(measurement.window)]
        return self._unmuted(self.health.check(health_window(measurement), unfit), measurement.window)

    def learn(self, window: Window, raised: Sequence[Condition]) -> None:
        """Let the checks take for normal whatever was neither raised nor muted, unless the window is a holiday."""
        if not (self._settings.muted(window) or self._settings.holiday(window)):
            self.feeds.learn([*raised, *self._muted_conditions])
            self.health.learn([*raised, *self._muted_conditions])

    def accept(self, condition: Condition) -> None:
        self.feeds.accept(condition)
        self.health.accept(condition)

    def _schema_faults(self, measurement: WindowMeasurement) -> list[Condition]:
        """One for each column, whose size is the number of expectations that it failed."""
        reasons = defaultdict(list)
        for row in measurement.schema_breaks:
            reasons[row.column_name].append(row.reason or "")
        window, when = measurement.window, capitalised(self._calendar.period(measurement.window))
        return [
            Condition("fault", "schema", column, f"{when}, {', and '.join(failures)}.", window, size=len(failures))
            for column, failures in reasons.items()
        ]

    def _unmuted(self, conditions: list[Condition], window: Window) -> list[Condition]:
        mutes, thresholds = self._settings.column_mutes(window), self._settings.thresholds

        def is_muted(condition: Condition) -> bool:
            metric = _METRIC_OF_CHECK.get(condition.check, "")
            has_threshold = any(each.covers(condition.segment, condition.column, metric) for each in thresholds)
            return has_threshold or any(mute.covers(condition.column, condition.segment) for mute in mutes)

        self._muted_conditions += filter(is_muted, conditions)
        return [condition for condition in conditions if not is_muted(condition)]

    def _holidays(self, window: Window) -> list[Window]:
        """The windows with a public holiday whose labels could still count."""
        if self._settings.holidays is None:
            return []
        days = Calendar(timedelta(days=1), self._calendar.zone)
        return [
            day
            for day in days.cover(days.at(window.start - self._lookback).start, window.end)
            if self._settings.holiday(day)
        ]


def health_window(measurement: WindowMeasurement) -> HealthWindow:
    return HealthWindow(
        measurement.window, measurement.metric_values, measurement.arrived_labels, measurement.load_profile
    )
