"""Measures and evaluates a whole log with the pipeline's own functions, but keeps the results in memory.

A log is measured once and can then be evaluated under several settings. Nothing is stored, validated, published or
retrained, none of which decides an alarm.
"""

from collections import defaultdict
from datetime import datetime
from functools import reduce
from typing import NamedTuple

from driftloop.core.baseline import Baseline
from driftloop.core.measurement import WindowMeasurement
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.pipeline.baselines.evaluators import evaluator_for, policy_for
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.baselines.fit_labels import fit_labels
from driftloop.pipeline.context import open_context
from driftloop.pipeline.retraining.probes import ProbeRunner
from driftloop.pipeline.scanning.resources import PipelineResources
from driftloop.pipeline.scanning.scanner import WindowScanner, performance_reader


class MeasuredLog(NamedTuple):
    """The baselines, and a measurement of every window after the reference."""

    baseline: Baseline
    label_baseline: LabelBaseline | None
    measurements: list[WindowMeasurement]


class EvaluatedWindow(NamedTuple):
    """What was concluded about one window."""

    start: datetime
    rows: int
    status: str
    action: str
    open_severities: set[str]  # of the incidents that were open after it
    signals: list


class EvaluatedLog(NamedTuple):
    """Every incident as it stood at the end, and every window's result."""

    incidents: list
    windows: list[EvaluatedWindow]

    @property
    def alert_windows(self):
        return len([window for window in self.windows if window.status == "alert"])


def measure(monitor, until, baselines_from=None, *, since=None, with_probes=True):
    """Fit the baselines, or take those of the MeasuredLog `baselines_from`, and measure the windows up to `until`.

    With `since`, earlier windows are left out, and so are their labels. Probes train fresh models, which takes time,
    and only the decision to retrain needs them.
    """
    unused_store = f"sqlite:///{monitor.file.with_name('unused.db')}"
    with open_context(monitor, store_url=unused_store) as context:
        if baselines_from:
            baseline, label_baseline = baselines_from.baseline, baselines_from.label_baseline
        else:
            baseline = fit_baseline(context, monitor.period, None, until)
            label_baseline = fit_labels(context, baseline, None, until)[0] if monitor.labels else None
        probes = None
        if with_probes and label_baseline and baseline.target.has_outputs:
            probes = ProbeRunner(context.sources, baseline, label_baseline.delay, until)
        windows = list(monitor.calendar.complete(since or baseline.start, until))
        measurements = list(_measure_windows(context, baseline, label_baseline, probes, windows, until))
        return MeasuredLog(baseline, label_baseline, measurements)


def _measure_windows(context, baseline, label_baseline, probes, windows, until):
    monitor, schema = context.monitor, baseline.reference.schema
    reader = performance_reader(monitor, baseline, label_baseline, baseline.start, until)
    resources = PipelineResources(context)
    # Labels count in the window in which they arrive, which is the prediction's own or a later one.
    arrivals_by_window = defaultdict(list)
    for scan in WindowScanner(context.sources.log, schema, reader).scan(windows, baseline.typical_rows):
        for window_start, labels in scan.performance.arrivals.items():
            arrivals_by_window[window_start].append(labels.for_storage())
        arrivals = arrivals_by_window.pop(scan.window.start, None)
        data = scan.data(schema, resources)
        stored_profile = data.profile.for_storage()
        yield WindowMeasurement(
            window=scan.window,
            rows=int(data.profile.rows[0]),
            metric_values=baseline.statistics.measure(data),
            arrived_labels=reduce(ArrivedLabels.merge, arrivals) if arrivals else None,
            load_profile=lambda profile=stored_profile: profile,
            probe=probes.probe_after(scan.window) if probes else None,
            form=scan.form(baseline.form_reader, data),
        )


def evaluate(monitor, measured, *, with_signals=False):
    """Evaluate a MeasuredLog's windows in order, under this monitor's alarm settings. Signals take time to list."""
    policy = policy_for(monitor, measured.baseline)
    evaluator = evaluator_for(monitor, measured.baseline, measured.label_baseline, policy)
    incidents, windows = {}, []
    for measurement in measured.measurements:
        result = evaluator.evaluate(measurement)
        incidents |= {incident.name: incident for incident in evaluator.state.incidents}
        windows.append(
            EvaluatedWindow(
                start=measurement.window.start,
                rows=measurement.rows,
                status=result.status,
                action=result.decision.action,
                open_severities={incident.severity for incident in evaluator.state.incidents if incident.is_open},
                signals=result.signals if with_signals else [],
            )
        )
    return EvaluatedLog(list(incidents.values()), windows)
