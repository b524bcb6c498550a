"""Finds the columns that have gone from the logs, or changed type, since a baseline was fitted."""

from driftloop.core.baseline import Baseline
from driftloop.core.data.values import is_text
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.warehouse.prediction_log import PredictionLog


def find_schema_problems(log: PredictionLog, baseline: Baseline) -> dict[str, str]:
    """Each broken column's name, with "absent" or "retyped". The label may be of any type."""
    schema, label = baseline.reference.schema, baseline.target.label
    names = [*schema.index, label] if label else list(schema.index)
    numeric_names = {column.name for _, column in schema.columns_of(NumericColumn)} - {label}
    problems = {}
    for name in names:
        logged = log.locate(name)
        if logged is None:
            problems[name] = "absent"
        elif name in numeric_names and is_text(logged.type) and not logged.is_untyped:
            problems[name] = "retyped"  # in an untyped file, such as a CSV, numbers are always text
    return problems
