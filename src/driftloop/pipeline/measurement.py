"""Carries out a run's scan jobs: reads each window from the logs, measures it, and stores the result."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from driftloop.core.alarms.performance_rows import PerformanceRows
from driftloop.core.data.windows import Window
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.retraining.probe import RetrainProbe
from driftloop.pipeline.baselines.schema_check import find_schema_problems
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining.probes import LogChanges, ProbeRunner
from driftloop.pipeline.scanning.planner import Plan, ScanJob
from driftloop.pipeline.scanning.resources import PipelineResources
from driftloop.pipeline.scanning.scanner import WindowScan, WindowScanner, performance_reader
from driftloop.store.measurements import InputMeasurement, LabelMeasurement


class WindowSample(NamedTuple):
    """The sample of a window that has just been profiled."""

    window: Window
    baseline: int
    rows: pa.Table | None  # None if the window is empty


def newest_sample(*samples: WindowSample | None) -> WindowSample | None:
    """The sample of the latest window, among those that are not None."""
    return max((sample for sample in samples if sample), key=lambda sample: sample.window.start, default=None)


def measure(context: RunContext, plan: Plan, clock: datetime) -> WindowSample | None:
    """Carry out the jobs in order. Returns the sample of the newest window with new rows, if any has them."""
    newest = None
    changes = LogChanges(
        changed=[job.window for job in plan.jobs if job.has_new_rows or job.has_new_labels],
        shrunk=[job.window for job in plan.jobs if job.has_shrunk and not job.keeps_labels],
        lost=plan.unreadable,
    )
    for (baseline_number, labels_only), group in groupby(plan.jobs, lambda job: (job.baseline, job.labels_only)):
        batch = _Batch(context, baseline_number, list(group), clock, changes)
        if labels_only:
            batch.update_labels()
        else:
            newest = newest_sample(newest, batch.profile())
    return newest


class _Batch:
    """Jobs of one kind on one baseline, which share their scans of the logs."""

    def __init__(
        self, context: RunContext, baseline_number: int, jobs: list[ScanJob], clock: datetime, changes: LogChanges
    ) -> None:
        self._context = context
        self._changes = changes
        self._baseline_number = baseline_number
        self._jobs = jobs
        self._clock = clock
        self._baseline, self._label_baseline = context.store.baselines.load(baseline_number)
        self._performance_reader = performance_reader(
            context.monitor, self._baseline, self._label_baseline, jobs[0].window.start, clock
        )
        self._performance_rows = PerformanceRows(self._baseline.target, self._baseline.reference, self._label_baseline)
        earlier = [record for record in context.store.baselines.all() if record.number < baseline_number]
        self._earlier_label_delay = next((record.delay for record in reversed(earlier) if record.has_labels), None)
        self._probe_runners: dict[timedelta, ProbeRunner] = {}  # by the labels' delay

    def update_labels(self) -> None:
        """Measure only the labels of windows that are already stored."""
        measurements, labels = self._context.store.measurements, self._context.monitor.labels
        # A label with no arrival time counts as having come with its row, so a late one changes a past probe.
        changes_probes = labels is not None and labels.arrived_at is None
        for job, scan in self._scan("Restating"):
            if changes_probes and (probe := self._probe_after(job.window)):
                measurements.save_probe(job.window, probe)
            measurements.save_labels(job.window, job.checksums, self._measure_labels(scan))

    def profile(self) -> WindowSample | None:
        """Measure the windows' rows and labels. Returns the sample of the last that has new rows."""
        context, baseline = self._context, self._baseline
        schema, measurements = baseline.reference.schema, context.store.measurements
        schema_problems = find_schema_problems(context.sources.log, baseline)
        resources = PipelineResources(context, partial(measurements.find_profile, self._baseline_number))
        resources.profiles |= baseline.profiles
        newest = None
        for job, scan in self._scan("Profiling", schema):
            window_data = scan.data(schema, resources)
            sample = scan.sample_rows
            if job.has_new_rows:
                newest = WindowSample(job.window, job.baseline, sample)
            inputs = InputMeasurement(
                profile=window_data.profile,
                metric_values=baseline.statistics.measure(window_data),
                problems=self._problems(schema_problems, job) if scan.profile else {},
                probe=self._probe_after(job.window),
                form=scan.form(baseline.form_reader, window_data),
            )
            labels = None if job.keeps_labels else self._measure_labels(scan)
            measurements.save_window(
                job.window, job.baseline, job.checksums, inputs, labels, has_new_rows=job.has_new_rows
            )
        return newest

    def _problems(self, schema_problems: dict[str, str], job: ScanJob) -> dict[str, str]:
        """A label column that has gone since is no fault of a window that keeps the labels it had."""
        label = self._baseline.target.label
        return {name: problem for name, problem in schema_problems.items() if not (job.keeps_labels and name == label)}

    def _scan(self, activity: str, schema: ProfileSchema | None = None) -> Iterator[tuple[ScanJob, WindowScan]]:
        """Each job with its window's scan. Without a schema, only the labels are read."""
        windows = [job.window for job in self._jobs]
        scanner = WindowScanner(self._context.sources.log, schema, self._performance_reader)
        scans = scanner.scan(windows, self._baseline.typical_rows)
        return zip(self._jobs, self._context.progress(scans, activity, len(windows)), strict=True)

    def _measure_labels(self, scan: WindowScan) -> LabelMeasurement | None:
        if self._performance_reader is None:
            return None
        is_mature = self._label_baseline is None or scan.window.end + self._label_baseline.hold <= self._clock
        performance = scan.performance
        return LabelMeasurement(
            labelled_count=performance.labelled,
            metric_rows=self._performance_rows.rows(performance, is_mature),
            arrivals=performance.arrivals,
        )

    def _probe_after(self, window: Window) -> RetrainProbe | None:
        """Probes need the model's outputs, and to know how late its labels come."""
        delay, target = self._label_delay_at(window.end), self._baseline.target
        if delay is None or target.label is None or not target.has_outputs:
            return None
        if delay not in self._probe_runners:
            until = self._jobs[-1].window.end
            self._probe_runners[delay] = ProbeRunner(self._context.sources, self._baseline, delay, until, self._changes)
        return self._probe_runners[delay].probe_after(window, self._context.store.measurements.find_probe(window))

    def _label_delay_at(self, moment: datetime) -> timedelta | None:
        """How late labels were known to come at that time. A catch-up must not use what was learnt later."""
        labels = self._label_baseline
        return labels.delay if labels and labels.since <= moment else self._earlier_label_delay
