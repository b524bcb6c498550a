"""The pipeline's own measuring and judging, without the store, GX or MLflow, which decide no alarm here."""

from collections import defaultdict
from functools import partial, reduce

from driftloop.core.judge import Observation
from driftloop.core.labels.evidence import Evidence
from driftloop.pipeline import measure
from driftloop.pipeline.evaluate import judge_for, policy_for
from driftloop.pipeline.fit import fit_baseline
from driftloop.pipeline.fit_labels import fit_labels
from driftloop.pipeline.outside import Surroundings
from driftloop.pipeline.session import Warehouse


def observe(monitor, until, fitted=None):
    """The baseline, its label part, and an observation of every window. `fitted` gives the first two."""
    with Warehouse(monitor) as warehouse:
        baseline = fitted[0] if fitted else fit_baseline(warehouse, monitor.period, None, until)
        labels = fitted[1] if fitted else monitor.labels and fit_labels(warehouse, baseline, None, until)[0]
        grid, windows = baseline.reference.grid, list(monitor.calendar.complete(baseline.start, until))
        reader = measure.reader_for(warehouse, baseline, labels, baseline.start, until)
        outside = Surroundings(warehouse)
        arrived, observations = defaultdict(list), []
        for found in measure.scan(warehouse, windows, grid, reader, baseline.typical_rows):
            for moment, cell in found.outcomes.evidence.items():
                arrived[moment].append(cell.for_storage())
            observed, cells = found.observed(grid, outside), arrived.pop(found.window.start, None)
            observations.append(
                Observation(
                    found.window,
                    int(observed.profile.rows[0]),
                    baseline.meter.measure(observed),
                    cells and reduce(Evidence.merge, cells),
                    partial(_itself, observed.profile.for_storage()),
                )
            )
    return baseline, labels, observations


def _itself(value):
    return value


def judge(monitor, baseline, labels, observations):
    """Every incident as it stood at the end, and each window's status and action."""
    judge_, incidents, windows = judge_for(monitor, baseline, labels, policy_for(monitor, baseline)), {}, []
    for seen in observations:
        judgement = judge_.step(seen)
        incidents |= {incident.name: incident for incident in judge_.tracker.incidents}
        windows.append((seen.window.start, judgement.status, judgement.decision.action))
    return list(incidents.values()), windows
