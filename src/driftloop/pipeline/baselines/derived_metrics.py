"""Which derived metrics a monitor asks for: cut-offs, confidence, its baseline model, business and offline skew."""

from collections.abc import Iterator

from driftloop.config import Monitor
from driftloop.config.sections import BusinessConfig
from driftloop.core.data.system_columns import BUSINESS, CONTROL, OFFLINE
from driftloop.core.profiling.columns.base import ColumnScan
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.tasks.base import Task
from driftloop.errors import InputError
from driftloop.warehouse.table import Table


def choose_derived_metrics(
    monitor: Monitor, task: Task, scans: list[ColumnScan], offline: Table | None
) -> list[DerivedMetric]:
    """`scans` have seen the reference, and `offline` is the table of `skew.offline`."""
    metrics = list(_of_outputs(task, monitor.model.cutoffs if monitor.model else (), scans))
    if task.baseline_model:
        metrics += _against_baseline_model(task, task.baseline_model)
    if monitor.business:
        metrics += _of_business(monitor.business)
    if offline:
        metrics += _against_offline(offline, scans)
    return metrics


def _of_outputs(task: Task, cutoffs: tuple[float, ...], scans: list[ColumnScan]) -> Iterator[DerivedMetric]:
    output, scores = task.numeric_output or "", list(task.target.scores.values())
    for cutoff in dict.fromkeys(cutoffs):
        yield DerivedMetric("above", output, f"share_above:{cutoff:g}", [output], threshold=cutoff)
    are_probabilities = all(scan.sketch.within(0, 1) for scan in scans if scan.name in scores)
    if scores and are_probabilities and not task.spec.numeric:
        yield DerivedMetric("confidence", output, "average_confidence", scores)


def _against_baseline_model(task: Task, baseline_model: Task) -> Iterator[DerivedMetric]:
    output, baseline_output = task.numeric_output, baseline_model.numeric_output
    if output and baseline_output:
        yield DerivedMetric("gap", output, "baseline_gap", [output, baseline_output])
    prediction, baseline_prediction = task.target.prediction, baseline_model.target.prediction
    if prediction and baseline_prediction and not task.spec.numeric:
        inputs = [prediction, baseline_prediction]
        yield DerivedMetric("disagreement", prediction, "baseline_disagreement", inputs, numeric=False)


def _of_business(business: BusinessConfig) -> Iterator[DerivedMetric]:
    inputs = [BUSINESS, CONTROL] if business.control else [BUSINESS]
    yield DerivedMetric("business", business.name, "business_metric", inputs)
    if business.control:
        yield DerivedMetric("control", business.name, "control_metric", inputs)


def _against_offline(offline: Table, scans: list[ColumnScan]) -> Iterator[DerivedMetric]:
    shared = [scan for scan in scans if scan.role == "feature" and offline.find(scan.name)]
    if not shared:
        raise InputError(f"skew.offline: {offline.title} shares no feature with the logs; check its column names")
    for scan in shared:
        inputs = [scan.name, OFFLINE + scan.name, OFFLINE]
        yield DerivedMetric("mismatch", scan.name, "mismatch_rate", inputs, numeric=scan.kind is NumericColumn)
