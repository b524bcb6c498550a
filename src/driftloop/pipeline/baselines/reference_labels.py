"""The first pass over a reference's labelled rows, from the log or from a table."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from driftloop.core.baseline import Baseline
from driftloop.core.data import values
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import Window, micros
from driftloop.core.profiling.columns.base import Column, ColumnScan
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.sample import Sampler, reference_sample_rows
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.tasks.base import Task
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.registry import task_spec
from driftloop.core.tasks.target import Target
from driftloop.pipeline.baselines.label_delays import MIN_LABELS
from driftloop.pipeline.scanning.pushdown import PushedDownSpan
from driftloop.pipeline.scanning.streaming import peek, rechunk, scan_chunks
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import Table

_MAX_CLASSES_WITHOUT_MODEL = 20  # with no task to say, a label of numbers with more values than this is numeric


class ReferenceLabels(NamedTuple):
    """The scan of the label column, and a sample of the rows that have a label."""

    scan: ColumnScan
    sample: Chunk

    def task(self, target: Target) -> Task:
        return task_for(target, numeric_label=self.scan.kind is NumericColumn)

    @property
    def varies(self) -> bool:
        """False while every label so far is of one class."""
        return self.scan.kind is NumericColumn or len(self.scan.levels.counts) > 1

    def schema(self, baseline: Baseline, bins: int) -> ProfileSchema:
        """Of the label alone, with the baseline's segments. Raises if its classes do not suit the task."""
        classes = sorted({values.class_name(level) or "" for level in self.scan.levels.counts})
        self.task(baseline.target).check_classes(self.scan.name, classes)
        return baseline.reference.schema.of_label(self.scan, bins)


def scan_log_labels(log: PredictionLog, baseline: Baseline, span: Window, as_of: datetime) -> ReferenceLabels | None:
    """Of the span's rows that had a label by `as_of`. None if they are too few."""
    columns = _columns(baseline)
    pushed_down = PushedDownSpan.open(log, span, columns, reference_sample_rows(len(columns)))
    tables = [pushed_down.sample.table] if pushed_down else log.scan(span, columns)
    labels = _first_pass(baseline.target, _labelled_chunks(tables, baseline.target, as_of), len(columns))
    if labels and pushed_down and pushed_down.can_aggregate(labels.scan.name, labels.scan.kind):
        # That scan saw only the warehouse's sample.
        full_scan = labels.scan.kind.start_scan(labels.scan.name, "label")
        pushed_down.labelled_by(as_of).scan_columns([full_scan], labels.sample)
        return ReferenceLabels(full_scan, labels.sample)
    return labels


def profile_table_labels(table: Table, baseline: Baseline, bins: int) -> tuple[Reference, Chunk] | None:
    """A reference table's labels, and a sample of its labelled rows. None if they are too few."""
    target, columns = baseline.target, _columns(baseline)
    labels = _first_pass(target, _labelled_chunks(table.read(columns), target), len(columns))
    if labels is None:
        return None
    schema = labels.schema(baseline, bins)
    chunks = _labelled_chunks(table.read([labels.scan.name, *schema.segment_levels]), target)
    return Reference(schema, Profile.of_chunks(schema, chunks)), labels.sample


def _columns(baseline: Baseline) -> list[str]:
    return list(dict.fromkeys([*baseline.target.columns, *baseline.reference.schema.index]))


def _labelled_chunks(tables: Iterable[pa.Table], target: Target, as_of: datetime | None = None) -> Iterator[Chunk]:
    """The rows that have a label; with `as_of`, each with the delivery that stood then. No chunk is empty."""
    task = task_for(target)
    for chunk in rechunk(tables):
        if target.label not in chunk.names:
            continue
        kept = task.has_label(chunk)
        if as_of:
            kept = kept & Arrivals.of(chunk).valid(micros(as_of))
        if kept.any():
            yield chunk.where(kept)


def _first_pass(target: Target, chunks: Iterator[Chunk], column_count: int) -> ReferenceLabels | None:
    first, chunks = peek(chunks)
    if first is None:
        return None
    scan = _label_kind(target, first.table[target.label]).start_scan(target.label or "", "label")
    sampler = Sampler(reference_sample_rows(column_count), [TIME, *first.table.column_names])
    scan_chunks([scan], sampler.passing(chunks))
    return ReferenceLabels(scan, Chunk(sampler.rows)) if len(sampler.rows) >= MIN_LABELS else None


def _label_kind(target: Target, labels: pa.ChunkedArray) -> type[Column]:
    many_numbers = NumericColumn.accepts(labels, untyped=True) and len(labels.unique()) > _MAX_CLASSES_WITHOUT_MODEL
    return NumericColumn if task_spec(target.task, numeric_label=many_numbers).numeric else CategoricalColumn
