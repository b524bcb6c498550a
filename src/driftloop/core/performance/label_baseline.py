"""The part of a baseline that needs labels."""

from datetime import datetime, timedelta
from typing import Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricHistory, MetricValues, Series
from driftloop.core.data.values import class_name
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.label_scorer import LabelScorer
from driftloop.core.performance.label_totals import LabelTotals
from driftloop.core.performance.slices import FeatureSlices, slice_features
from driftloop.core.privacy.hashing import hashed_names
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.tasks.base import Task
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import LabelEncoding, Target

# By segment and then metric: its value in the reference, and its standard deviation between windows.
ExpectedMetrics = dict[str, dict[str, tuple[float, float]]]


class LabelBaseline(
    msgspec.Struct,
    frozen=True,
    rename={"estimator": "forecast", "slices": "cuts", "history": "track", "expected_metrics": "usual"},
):
    """What labels and performance are evaluated against. It is fitted once enough of the reference's have arrived."""

    since: datetime  # when it was fitted; labels that arrive from then on are charted
    hold: timedelta  # how long a window's labels wait before they are charted; zero if early ones are typical
    delay: timedelta  # how long most labels take to arrive
    reference: Reference  # of the label column
    estimator: PerformanceEstimator
    slices: list[FeatureSlices]
    series: list[Series]  # of the labels that arrive in a window
    history: MetricHistory  # of those series in the reference's windows, from which limits are learnt
    expected_metrics: ExpectedMetrics
    # Of the reference's labelled rows in the log, and an outline of each of its last windows. A baseline that was
    # fitted to a table, or by an earlier release, has neither.
    totals: LabelTotals | None = None
    window_totals: list[LabelTotals] = msgspec.field(default_factory=list)

    @property
    def groups(self) -> list[str]:
        """The names of the groups whose losses are summed: all rows, each segment and each slice."""
        return [*self.reference.schema.segments, *(name for sliced in self.slices for name in sliced.names)]

    @property
    def features(self) -> list[str]:
        """The features that scoring a label needs."""
        return list(dict.fromkeys([*self.estimator.features, *(sliced.feature for sliced in self.slices)]))

    def metric_values(self, arrived: ArrivedLabels | None) -> MetricValues:
        """Each series' value in a window, given the labels that arrived in it, if any did."""
        if arrived is None:
            return MetricValues.of(np.full(len(self.series), np.nan), 0)
        return arrived.metric_values(self.estimator.task, self.series)

    def with_estimator_schema(self, schema: ProfileSchema | None) -> Self:
        return structs.replace(self, estimator=structs.replace(self.estimator, schema=schema))

    def with_expected_metrics(self, expected_metrics: ExpectedMetrics) -> Self:
        return structs.replace(self, expected_metrics=expected_metrics)


def draft_label_baseline(
    target: Target,
    *,
    inputs: Reference,
    influence: dict[str, float],
    labels: Reference,
    sample: Chunk,
    since: datetime,
    hold: timedelta,
    delay: timedelta,
    estimator: PerformanceEstimator | None = None,
) -> LabelBaseline:
    """Fit all that a sample of the reference's labelled rows can give, but for an `estimator` that is given.

    The history and the expected metrics are left empty, since the draft is needed to measure the reference's windows.
    """
    task = estimator.task if estimator else _task_for_label(target, labels)
    outputs, binned = task.read(sample), BinnedFeatures(inputs.schema, sample)
    estimator = estimator or PerformanceEstimator.fit(task, outputs, binned)
    slices = []
    if estimator.models:
        slices = slice_features(inputs, influence, binned, estimator.task.label_as_number(outputs))
    series = LabelScorer(inputs, estimator, slices, sample, outputs).series()
    return LabelBaseline(
        since=since,
        hold=hold,
        delay=delay,
        reference=labels,
        estimator=estimator,
        slices=slices,
        series=series,
        history=MetricHistory.of(len(series), []),
        expected_metrics={},
    )


def _task_for_label(target: Target, labels: Reference) -> Task:
    """The target's task, knowing every class of the reference and not only those of a sample."""
    (column,) = labels.schema.columns
    if not isinstance(column, CategoricalColumn):
        return task_for(target, numeric_label=True)
    # A class that the monitor's file names keeps that name, even if it looks personal.
    named = dict(zip(hashed_names(target.scores, target.salt), target.scores, strict=True))
    classes = list(dict.fromkeys(named.get(level) or class_name(level) or "" for level in column.levels))
    return task_for(target).with_encoding(LabelEncoding(classes))
