"""The pipeline's own measuring and judging, without the store, GX or MLflow, which decide no alarm here."""

from collections import defaultdict
from functools import partial, reduce

from driftloop.core.evaluator import WindowMeasurement
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.baselines.fit_labels import fit_labels
from driftloop.pipeline.scanning import scanner
from driftloop.pipeline.scanning.resources import PipelineResources
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.steps.evaluate import evaluator_for, policy_for


def observe(monitor, until, fitted=None):
    """The baseline, its label part, and an observation of every window. `fitted` gives the first two."""
    with Sources(monitor) as sources:
        baseline = fitted[0] if fitted else fit_baseline(sources, monitor.period, None, until)
        labels = fitted[1] if fitted else monitor.labels and fit_labels(sources, baseline, None, until)[0]
        schema, windows = baseline.reference.schema, list(monitor.calendar.complete(baseline.start, until))
        reader = scanner.reader_for(sources, baseline, labels, baseline.start, until)
        resources = PipelineResources(sources)
        arrived, window_measurements = defaultdict(list), []
        for found in scanner.scan(sources, windows, schema, reader, baseline.typical_rows):
            for moment, cell in found.outcomes.evidence.items():
                arrived[moment].append(cell.for_storage())
            observed, cells = found.observed(schema, resources), arrived.pop(found.window.start, None)
            window_measurements.append(
                WindowMeasurement(
                    found.window,
                    int(observed.profile.rows[0]),
                    baseline.statistics.measure(observed),
                    cells and reduce(ArrivedLabels.merge, cells),
                    partial(_itself, observed.profile.for_storage()),
                )
            )
    return baseline, labels, window_measurements


def _itself(value):
    return value


def judge(monitor, baseline, labels, window_measurements):
    """Every incident as it stood at the end, and each window's status and action."""
    judge_, incidents, windows = evaluator_for(monitor, baseline, labels, policy_for(monitor, baseline)), {}, []
    for seen in window_measurements:
        result = judge_.step(seen)
        incidents |= {incident.name: incident for incident in judge_.tracker.incidents}
        windows.append((seen.window.start, result.status, result.decision.action))
    return list(incidents.values()), windows
