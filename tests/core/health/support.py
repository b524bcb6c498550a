"""Measures a data frame in memory as the pipeline would, and runs the health checks on its windows."""

from collections import defaultdict
from datetime import timedelta
from functools import partial, reduce
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import structs
from scipy.special import expit

from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricHistory, MetricValues
from driftloop.core.data.system_columns import ARRIVED, TIME
from driftloop.core.data.windows import DAY, Calendar, Window
from driftloop.core.health.checker import HealthChecker, HealthWindow
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline, draft_label_baseline
from driftloop.core.performance.label_totals import merge_all
from driftloop.core.performance.window_performance import PerformanceReader
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema, scan_chunk
from driftloop.core.tasks.target import Target
from tests.support import day, logs

BINARY = Target("binary", "label", "prediction", {"1": "score"}, positive="1")
REGRESSION = Target("regression", "label", "prediction", {})
NO_MODEL = Target(None, "label", None, {})
DAYS = Calendar(DAY, ZoneInfo("UTC"))


class Measured(NamedTuple):
    baseline: Baseline
    labels: LabelBaseline
    calendar: Calendar
    windows: list[HealthWindow]

    def checker(self):
        return HealthChecker(self.baseline, self.labels, self.calendar)


def measure(frame, target=BINARY, reference=(0, 14), segments=(), calendar=DAYS):
    """`reference` is two days' numbers, or two times. Labels come with their rows, or else at `label_ts`."""
    period = Window(*(day(edge) if isinstance(edge, int) else edge for edge in reference))
    frame = frame.assign(**{TIME: _micros(frame["ts"]), ARRIVED: _micros(frame.get("label_ts", frame["ts"]))})
    table, times = pa.Table.from_pandas(frame.drop(columns=["ts", "label_ts"], errors="ignore")), frame["ts"]

    def rows_in(window):
        first, end = times.searchsorted(window.start), times.searchsorted(window.end)
        return Chunk(table.slice(first, end - first))

    baseline, draft = _fit(frame, rows_in(period), target, period, segments)
    end = calendar.at(times.iloc[-1].to_pydatetime()).end
    reader = PerformanceReader(target, baseline.reference, draft, calendar, Window(period.start, end), timedelta(90))
    reader.estimates = False
    reference_totals, arrivals, windows = [], defaultdict(list), []
    for window in calendar.cover(period.start, end):
        chunk = rows_in(window)
        arrived = reader.read(window, chunk).with_stored_arrivals().arrivals if len(chunk) else {}
        if window.end <= period.end:
            reference_totals += [merge_all(each.by_window[0] for each in arrived.values())] if arrived else []
            continue
        for start, labels in arrived.items():
            arrivals[start].append(labels)
        merged = reduce(ArrivedLabels.merge, arrivals[window.start]) if arrivals[window.start] else None
        profile = partial(Profile.of, baseline.reference.schema, chunk)
        windows.append(HealthWindow(window, MetricValues.of([], 0), merged, profile))
    outlines = [totals.outline() for totals in reference_totals]
    labels = structs.replace(draft, totals=merge_all(reference_totals), window_totals=outlines)
    return Measured(baseline, labels, calendar, windows)


def _micros(times):
    return (times - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(microseconds=1)


def _fit(frame, sample, target, period, segments):
    def reference_of(roles, is_number):
        kinds = {name: NumericColumn if is_number(name) else CategoricalColumn for name in roles}
        scans = [kinds[name].start_scan(name, role, name in segments) for name, role in roles.items()]
        scan_chunk(scans, sample)
        return ProfileSchema.fit(scans, bins=10)

    others = {*target.columns, "ts", "label_ts", "score", "prediction", TIME, ARRIVED}
    roles = {name: "feature" for name in frame if name not in others}
    roles |= {target.version: "version"} if target.version else {}
    schema = reference_of(roles, lambda name: pd.api.types.is_numeric_dtype(frame[name]))
    inputs = Reference(schema, Profile.of(schema, sample))
    label_records = reference_of({"label": "label"}, lambda name: frame[name].dtype == float).records
    label_schema = ProfileSchema(label_records, schema.segment_levels)
    labels = Reference(label_schema, Profile.of(label_schema, sample))
    no_time = timedelta(0)
    draft = draft_label_baseline(
        target, inputs=inputs, influence={}, labels=labels, sample=sample, since=period.end, hold=no_time, delay=no_time
    )
    history = MetricHistory.of(0, [])
    baseline = Baseline(period.end, period, inputs, {}, [], history, target, {}, [], len(sample), live=False)
    return baseline, draft


class Episode(NamedTuple):
    """A condition over the windows in which it was reported without a break. Those are numbered as days."""

    first: object  # the condition as it was first reported
    last: object
    opened: float
    closed: float | None

    @property
    def name(self):
        return self.first.kind, self.first.check, self.first.segment


def episodes(measured, checker=None, unfit=(), first=-np.inf, end=np.inf):
    """Check the windows from the day `first` up to the day `end`."""
    checker, found, current = checker or measured.checker(), [], {}
    for window in measured.windows:
        number = (window.window.start - day(0)) / DAY
        if not first <= number < end:
            continue
        conditions = checker.check(window, [Window(day(start), day(stop)) for start, stop in unfit])
        checker.learn(conditions)
        reported = {(each.kind, each.check, each.segment): each for each in conditions}
        found += [current.pop(name)._replace(closed=number) for name in current.keys() - reported.keys()]
        for name, condition in reported.items():
            current[name] = current.get(name, Episode(condition, condition, number, None))._replace(last=condition)
    return sorted([*found, *current.values()], key=lambda episode: (episode.opened, episode.name))


def brier(rows):
    return np.mean((rows["score"] - rows["label"]) ** 2)


def names(found):
    return [episode.name for episode in found]


def reverse(frame, rows):
    """In these rows of `logs`, the label depends on `b` the other way round."""
    chance = expit(1.5 * frame["a"] - 1.5 * frame["b"])
    frame.loc[rows, "label"] = (np.random.default_rng(7).random(len(frame)) < chance)[rows].astype(int)
    return frame


def rare_logs(days=30, rows=2_000, seed=0):
    """A right model of a label that is 0.3% positive. It predicts a positive for the top 1% of its scores."""
    frame = logs(days, rows, seed, delay=0).drop(columns=["heat", "plan"])
    frame["score"] = expit(1.8 * frame["a"] - 7.4)
    frame["prediction"] = (frame["a"] > 2.33).astype(int)
    frame["label"] = (np.random.default_rng(seed + 1).random(len(frame)) < frame["score"]).astype(int)
    return frame


def regression_logs(days=24, rows=200):
    """A right model of a positive number."""
    frame = logs(days, rows, delay=0).drop(columns="score")
    frame["prediction"] = 50 + 10 * frame["a"]
    frame["label"] = frame["prediction"] + np.random.default_rng(1).normal(0, 3, len(frame))
    return frame
