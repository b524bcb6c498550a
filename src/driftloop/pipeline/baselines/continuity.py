"""Carries measurements across an edit, so that the new baseline does not start with no memory.

Charts remember the latest windows, and labels go on arriving for rows from before the edit.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import reduce

import numpy as np
from msgspec import structs

from driftloop.core.baseline import Baseline
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.relayout import LabelRelayout, Positions
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.pipeline.context import RunContext
from driftloop.store.records import ProfileRecord, WindowRecord
from driftloop.store.store import Store


def shared_series(old: Baseline, old_series: Sequence[Series], new: Baseline) -> Positions:
    """From `old_series` to the new baseline's series, for those that both baselines measure on the same scale."""
    centers = {series.key: series.center for series in new.series}

    def is_shared(series: Series) -> bool:
        is_refitted = series.family == "detector" and old.features != new.features
        has_same_center = np.allclose(series.center, centers.get(series.key, np.inf), equal_nan=True)
        return old.period == new.period and has_same_center and not is_refitted

    return Positions([series.key if is_shared(series) else None for series in old_series], list(centers))


def inherited_estimator(store: Store, new: Baseline) -> PerformanceEstimator | None:
    """The estimator that was fitted to rows which have since expired, if a baseline that stands in for them can use it.

    A few recent weeks would give a poorer one, and the model would then be held to another standard.
    """
    if new.continued_start is None:
        return None
    for record in reversed(store.baselines.all()):
        old, labels = store.baselines.load(record.number)
        if (old.first_start, old.target) != (new.first_start, new.target):
            return None
        if labels and (old.period != new.period or labels.estimator.fitted_with):
            estimator = labels.estimator
            if not estimator.fitted_with:
                estimator = structs.replace(estimator, fitted_with=record.number, schema=old.reference.schema)
            return estimator if _reads_alike(estimator, new) else None
    return None


def _reads_alike(estimator: PerformanceEstimator, new: Baseline) -> bool:
    """Does the baseline still watch each of the estimator's features, as the same kind of column?"""
    assert estimator.schema is not None
    old_kinds, new_kinds = _kinds(estimator.schema), _kinds(new.reference.schema)
    return all(old_kinds[name] == new_kinds.get(name) for name in estimator.features)


def _kinds(schema: ProfileSchema) -> dict[str, tuple[bool, bool]]:
    return {record.name: (record.numeric, bool(record.hidden)) for record in schema.records}


class ContinuedMeasurements:
    """Windows as one baseline's evaluator takes them, with what was measured on the baselines that it continues."""

    def __init__(self, context: RunContext, number: int) -> None:
        self._store, self._monitor, self._number = context.store, context.monitor, number
        self._baseline, self._labels = context.store.baselines.load(number)

    def includes(self, record: WindowRecord | ProfileRecord) -> bool:
        """Was the window measured on this baseline, or on one that it continues with the same windows and outputs?"""
        if record.baseline == self._number:
            return True
        if self._baseline.continued_start is None or record.baseline > self._number:
            return False
        old = self._store.baselines.load(record.baseline).baseline
        is_same_model = (old.first_start, old.target) == (self._baseline.first_start, self._baseline.target)
        return is_same_model and record.window == self._monitor.calendar.at(record.window_start)

    def read(self, records: Sequence[WindowRecord | ProfileRecord]) -> Iterator[WindowMeasurement]:
        """The measurements of windows that it `includes`, oldest first."""
        starts = [record.window_start for record in records]
        earlier_arrivals = self._arrivals_for_earlier_rows(starts) if starts else {}
        positions = {number: self._positions(number) for number in {each.baseline for each in records} - {self._number}}
        measurements = self._store.measurements.window_measurements(starts, self._number)
        for record, measurement in zip(records, measurements, strict=True):
            if record.baseline in positions:
                metric_values = _moved(measurement.metric_values, positions[record.baseline])
                measurement = replace(measurement, metric_values=metric_values)
            if arrivals := earlier_arrivals.get(record.window_start):
                own = [measurement.arrived_labels] if measurement.arrived_labels else []
                measurement = replace(measurement, arrived_labels=reduce(ArrivedLabels.merge, arrivals + own))
            yield measurement

    def _positions(self, old_number: int) -> Positions:
        old = self._store.baselines.load(old_number).baseline
        return shared_series(old, old.series, self._baseline)

    def _arrivals_for_earlier_rows(self, starts: list[datetime]) -> dict[datetime, list[ArrivedLabels]]:
        """The labels that arrived in each of these windows for rows from before an edit."""
        arrivals: dict[datetime, list[ArrivedLabels]] = defaultdict(list)
        if self._labels is None or self._baseline.continued_start is None:
            return arrivals
        reach = self._monitor.horizon + 2 * self._monitor.window
        last_windows = {each.baseline: each for each in self._store.measurements.profiled_since(starts[0] - reach)}
        for number, last in last_windows.items():
            if number == self._number or not self.includes(last):
                continue
            if (old_labels := self._store.baselines.load(number).labels) is None:
                continue
            relayout = LabelRelayout(old_labels, self._labels)
            in_reach = [start for start in starts if start < last.window_start + reach]
            for measurement in self._store.measurements.window_measurements(in_reach, number):
                if measurement.arrived_labels:
                    arrivals[measurement.window.start].append(relayout.apply(measurement.arrived_labels))
        return arrivals


def _moved(old: MetricValues, positions: Positions) -> MetricValues:
    return MetricValues(
        values=positions.move(old.values, np.nan),
        sizes=positions.move(old.sizes),
        p_values=positions.move(old.p_values, np.nan),
    )
