"""A window's performance from a warehouse's groups of rows.

Each group is read as one weighted row, so the metrics come from the same code as for streamed rows.
"""

from dataclasses import replace

import numpy as np

from driftloop.core.data.chunk import Chunk
from driftloop.core.performance.window_performance import PerformanceReader, WindowPerformance
from driftloop.core.profiling.formulas import Operations, Term
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.base import Task
from driftloop.pipeline.scanning.pushdown import PushedDownSpan
from driftloop.pipeline.scanning.pushdown_columns import column_quantity
from driftloop.warehouse.histogram_sql import MAX_SCALE, Quantity
from driftloop.warehouse.prediction_log import PredictionLog

# No group of scores crosses a tenth, so the decision at 0.5 and the calibration error's bins are exact.
# Those are closed on the left; 1 itself is still a probability.
_SCORE_EDGES = np.append(np.nextafter(np.arange(12) / 10, -np.inf), 1.0)
_SCALES_IN_TYPICAL_ERROR = 10  # so that groups of errors are narrow where most errors lie


def can_push_down(log: PredictionLog, task: Task) -> bool:
    """Can the warehouse group the rows as this task, and its baseline model's, need?"""
    if task.grouping is None or not all(log.is_numeric(name) for name in task.grouping.numeric_columns):
        return False
    return task.baseline_model is None or can_push_down(log, task.baseline_model)


def read(span: PushedDownSpan, reader: PerformanceReader) -> WindowPerformance:
    """Realised metrics and the labels' profile are of every row. Estimates and arrived labels are of the sample."""
    window, task = span.aggregates.span, reader.task
    labelled = span.labelled_by(reader.cutoff(window))
    performance = reader.read(window, span.sample)
    performance.rows = span.aggregates.count
    performance.labelled = _count_labels(labelled, task)
    if task.target.has_outputs:
        performance.realised |= _accumulate(labelled, reader, task)
    if task.baseline_model:
        performance.baseline_model = {"": _accumulate(labelled, reader, task.baseline_model)[""]}
    if reader.baseline:
        performance.labels = labelled.profile(reader.baseline.reference.schema, span.sample)
    return performance


def _count_labels(labelled: PushedDownSpan, task: Task) -> int:
    """The rows whose label the task can use, which leaves out a NaN or blank text."""
    label = task.target.label or ""
    if task.spec.numeric:
        (bins,) = labelled.aggregates.histograms([Quantity([label])])
        groups = bins.chunk(**{label: bins.mean})
    else:
        (groups,) = labelled.aggregates.level_counts([[label]])
    outputs = task.read(groups)
    return int(outputs.weights[outputs.has_label].sum())


def _accumulate(labelled: PushedDownSpan, reader: PerformanceReader, task: Task) -> dict[str, MetricAccumulator]:
    """For each segment and model version."""
    keys = list(reader.schema.segment_levels)
    if task.target.version:
        keys.append(task.target.version)
    groups = _group_rows(labelled, task, keys)
    outputs = task.read(groups)
    has_label = outputs.has_label
    segments = reader.groups(groups, reader.schema.segment_rows(groups))
    return {name: task.accumulate(outputs.take(rows[has_label[rows]])) for name, rows in segments.items()}


def _group_rows(labelled: PushedDownSpan, task: Task, keys: list[str]) -> Chunk:
    """Weighted rows that stand for the labelled rows, grouped as the task asks and by `keys`."""
    grouping, aggregates = task.grouping, labelled.aggregates
    assert grouping is not None
    if grouping.by_error:
        label, output = grouping.by_error
        quantity = Quantity([label, output], _error, np.zeros(1), scale=_error_scale(labelled.sample, label, output))
        (bins,) = aggregates.histograms([quantity], keys)
        # A row whose label is the error, and whose output is 0, has that error.
        return bins.chunk(**{label: bins.mean, output: np.zeros(len(bins.rows))})
    if grouping.by_score:
        quantity = replace(column_quantity(grouping.by_score, labelled.sample, _SCORE_EDGES), is_probability=True)
        (bins,) = aggregates.histograms([quantity], [*grouping.by_value, *keys], refine=True)
        return bins.chunk(**{grouping.by_score: bins.mean})
    return aggregates.level_counts([[*grouping.by_value, *keys]])[0]


def _error(_operations: Operations, inputs: list[Term]) -> Term:
    label, output = inputs
    return label - output


def _error_scale(sample: Chunk, label: str, output: str) -> float:
    errors = np.abs(sample.numbers(label)[0] - sample.numbers(output)[0])
    errors = errors[errors > 0]
    return min(float(np.median(errors)) / _SCALES_IN_TYPICAL_ERROR, MAX_SCALE) if len(errors) else 1.0
