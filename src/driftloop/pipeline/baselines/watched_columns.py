"""Which columns a monitor watches, in what role, and as what kind."""

import logging
from collections.abc import Container

import pyarrow as pa
from msgspec import structs

from driftloop.config import Monitor
from driftloop.config.sections import ModelConfig, OutputsConfig
from driftloop.core.baseline import Baseline
from driftloop.core.data import values
from driftloop.core.profiling.columns import calendar
from driftloop.core.profiling.columns.base import Column, ColumnScan, InspectedRows, Role
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.columns.registry import infer_kind
from driftloop.core.profiling.schema import check_width
from driftloop.core.tasks.registry import task_spec
from driftloop.core.tasks.target import Target
from driftloop.errors import InputError, nearest
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import Table

logger = logging.getLogger(__name__)


def target_of(monitor: Monitor) -> Target:
    """The monitor's label and model outputs, as the core reads them."""
    model = monitor.model
    label = monitor.labels.column if monitor.labels else None
    if model is None:
        return Target(task=None, label=label, prediction=None, scores={})
    baseline_model = _target_of_outputs(model, model.baseline, label) if model.baseline else None
    return structs.replace(
        _target_of_outputs(model, model, label), version=model.version, baseline_model=baseline_model
    )


def has_same_target(monitor: Monitor, baseline: Baseline) -> bool:
    """Whether the monitor names the label and outputs that the baseline was fitted to."""
    return baseline.target == target_of(monitor).with_salt(baseline.target.salt)


def _target_of_outputs(model: ModelConfig, outputs: OutputsConfig, label: str | None) -> Target:
    """`outputs` are the model's own, or its baseline model's."""
    positive = None
    if task_spec(model.task).has_positive_class:
        positive = values.class_name(model.positive) or "1"
    score_columns = {positive or "": outputs.score} if isinstance(outputs.score, str) else outputs.score or {}
    scores = {values.class_name(name) or "": column for name, column in score_columns.items()}
    return Target(task=model.task, label=label, prediction=outputs.prediction, scores=scores, positive=positive)


def roles(monitor: Monitor, log: PredictionLog, with_outputs: bool = True) -> dict[str, Role]:
    """Every watched column but the label. Without `with_outputs`, the logs need not hold the model's outputs."""
    target = target_of(monitor)
    _check_named_columns(monitor, log, target, with_outputs)
    features = monitor.features if monitor.features is not None else _unclaimed_columns(monitor, log, target)
    watched: dict[str, Role] = {
        name: "feature" for name in (*features, *monitor.segment_columns) if name != target.label
    }
    for name in target.scores.values():
        watched[name] = "score"
    if target.prediction:
        watched[target.prediction] = "prediction"
    if target.version:
        watched[target.version] = "version"
    check_width(len(watched))
    if not watched:
        raise InputError("the logs have no column to watch besides the timestamp; add features to them")
    return watched


def reference_roles(table: Table, roles: dict[str, Role]) -> dict[str, Role]:
    """The watched columns that a reference table holds, which must include a feature."""
    held = {name: role for name, role in roles.items() if table.find(name)}
    if "feature" not in held.values():
        raise InputError(f"the reference {table.title} shares no feature with the logs; check its column names")
    return held


def _check_named_columns(monitor: Monitor, log: PredictionLog, target: Target, with_outputs: bool) -> None:
    """Raise if the monitor names a column that the logs lack."""
    names_by_key = {
        "features": monitor.features or (),
        "segments": monitor.segment_columns,
        "categorical": monitor.categorical,
        "labels.column": [target.label] if target.label else [],
        "model": target.columns if with_outputs else [],
    }
    for key, names in names_by_key.items():
        for name in names:
            if log.locate(name) is None:
                available = [column for table in log.tables for column in table.names]
                raise InputError(f"{key} names {name!r}, but the logs have no such column. {nearest(name, available)}")


def _listed_features(monitor: Monitor) -> list[str]:
    """The features that the monitor's file names, under any key."""
    return [*(monitor.features or ()), *monitor.segment_columns, *monitor.categorical]


def _unclaimed_columns(monitor: Monitor, log: PredictionLog, target: Target) -> list[str]:
    """The columns that have no other use, and so are features. One that the monitor names keeps that spelling."""
    arrived_at = monitor.labels.arrived_at if monitor.labels else None
    other_uses = [monitor.source.timestamp, monitor.source.id, arrived_at, *target.columns, *log.business_columns]
    claimed = [name for name in other_uses if name]
    features: list[str] = []
    for table in log.tables:
        check_width(len(table.names))
        taken = set(values.match_names([*claimed, *features], table.names).values())
        listed = values.match_names(_listed_features(monitor), table.names)
        spelling = {column: name for name, column in listed.items()}
        features += [spelling.get(name, name) for name in table.names if name not in taken and _can_watch(table, name)]
    return features


def _can_watch(table: Table, column: str) -> bool:
    data_type = table.field(column).type
    if values.is_scalar(data_type) or isinstance(data_type, pa.BaseExtensionType):
        return True
    logger.info("%s is not watched: it holds %s", column, data_type)
    return False


def start_scans(
    monitor: Monitor, roles: dict[str, Role], first_rows: pa.Table, untyped: Container[str]
) -> list[ColumnScan]:
    """A scan for each column. Its kind is decided on the reference's first rows."""
    segment_columns = monitor.segment_columns
    scans = []
    for name, role in roles.items():
        if role != "feature":
            kind = _output_kind(monitor, role)
        elif name in monitor.categorical or name in segment_columns:
            kind = CategoricalColumn
        else:
            kind = infer_kind(first_rows[name], name in untyped)
        scans.append(kind.start_scan(name, role, is_segment=name in segment_columns))
    return scans


def mark_identifiers(monitor: Monitor, scans: list[ColumnScan], inspected: InspectedRows) -> None:
    """Change the role of the features that name rows, unless the monitor lists them."""
    listed = set(_listed_features(monitor))
    for scan in scans:
        is_guessed = scan.role == "feature" and scan.name not in listed
        if is_guessed and scan.kind.looks_like_identifier(scan.name, inspected):
            advice = "looks like an id or a date, so only its missing rate can alarm; list it in features to watch it"
            logger.info("%s %s", scan.name, advice)
            scan.role = "identifier"


def mark_calendar_columns(monitor: Monitor, scans: list[ColumnScan], inspected: InspectedRows) -> None:
    """Mark the features that move with the calendar from window to window. The scans have seen the whole reference."""
    features = [scan for scan in scans if scan.role == "feature"]
    for scan, part in zip(features, calendar.parts_in_reference(features, inspected), strict=True):
        if part and calendar.differs_between_windows(part, monitor.calendar.size):
            logger.info("%s follows the calendar, so it is checked for faults but not for drift", scan.name)
            scan.calendar = part


def _output_kind(monitor: Monitor, role: Role) -> type[Column]:
    """A model's columns take their kind from its task, whatever type the logs give them."""
    predicts_numbers = monitor.model is not None and task_spec(monitor.model.task).numeric
    if role == "score" or (role == "prediction" and predicts_numbers):
        return NumericColumn
    return CategoricalColumn
