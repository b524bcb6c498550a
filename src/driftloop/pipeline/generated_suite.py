"""What the generated suite needs from the pipeline: a baseline, and the columns as the logs have them."""

from collections.abc import Iterable
from datetime import UTC, datetime

import pyarrow as pa

from driftloop.core.baseline import Baseline
from driftloop.core.data import values
from driftloop.errors import InputError, NotReadyError
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import RunContext
from driftloop.quality.raw_columns import RawColumn, RawType
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import TableColumn


def export_suite(context: RunContext) -> dict[str, object]:
    """The monitor's generated suite in Great Expectations' JSON form, with columns named as the logs name them."""
    baseline = _current_baseline(context)
    log = context.sources.log
    raw_columns = describe_columns(log, suite_columns(log, baseline))

    from driftloop.quality.generated import build_suite  # imports Great Expectations

    return dict(build_suite(context.monitor.name, baseline, raw_columns).to_json_dict())


def suite_columns(log: PredictionLog, baseline: Baseline) -> list[str]:
    """The columns that the suite covers: the watched ones, and the label unless it has a table of its own."""
    names = list(baseline.reference.schema.index)
    labels = log.monitor.labels
    if baseline.target.label and labels and not labels.given:
        names.append(baseline.target.label)
    return names


def describe_columns(log: PredictionLog, names: Iterable[str]) -> dict[str, RawColumn]:
    """How the logs spell and type each of these columns."""
    return {name: _describe(log, name) for name in names}


def _current_baseline(context: RunContext) -> Baseline:
    """The newest stored baseline or, if the monitor is new or has changed, one that is fitted but not stored."""
    monitor, store = context.monitor, context.store
    records = store.baselines.all()
    if records and records[-1].fingerprint == monitor.fingerprint:
        return store.baselines.current()
    complete_until = datetime.now(UTC) - monitor.lateness
    try:
        return fit_baseline(context, monitor.period, store.measurements.profiled_until(), complete_until)
    except NotReadyError as error:
        cause = str(error).removeprefix("nothing is due: ")
        raise InputError(
            f"{monitor.name} has no baseline to make a suite from, since {cause}; try again later"
        ) from None


def _describe(log: PredictionLog, name: str) -> RawColumn:
    column = log.locate(name)
    if column is None:
        return RawColumn(name, RawType.UNTYPED, sensitive=name in log.sensitive)
    if name in log.sensitive:
        return RawColumn(column.name, _raw_type(column), sensitive=True)
    first_rows = column.table.head[column.name].drop_null().to_pylist()
    return RawColumn(column.name, _raw_type(column), [value for value in first_rows if isinstance(value, str)])


def _raw_type(column: TableColumn) -> RawType:
    arrow_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_integer(arrow_type):
        return RawType.INTEGER
    if pa.types.is_floating(arrow_type):
        return RawType.FLOAT
    if pa.types.is_boolean(arrow_type):
        return RawType.BOOLEAN
    if column.is_untyped:
        return RawType.UNTYPED
    if column.is_numeric:
        return RawType.DECIMAL
    return RawType.TEXT if values.is_text(arrow_type) else RawType.OTHER
