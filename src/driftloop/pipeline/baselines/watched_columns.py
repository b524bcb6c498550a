"""Which columns a monitor watches, in what role, and whether as numbers or as levels."""

import logging
from collections.abc import Iterable

import pyarrow as pa
from msgspec import structs

from driftloop.config import Monitor
from driftloop.config.sections import OutputsConfig
from driftloop.core.data import values
from driftloop.core.data.system_columns import BUSINESS, CONTROL, OFFLINE
from driftloop.core.profiling.column_scan import ColumnScan
from driftloop.core.profiling.column_types import check_width, is_identifier, is_numeric
from driftloop.core.profiling.columns.base import Role
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.tasks.target import Target
from driftloop.errors import InputError, nearest
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import Table

logger = logging.getLogger(__name__)


def target_of(monitor: Monitor) -> Target:
    model, label = monitor.model, monitor.labels.column if monitor.labels else None
    if model is None:
        return Target(None, label, None, {})
    positive = (values.class_name(model.positive) or "1") if model.task == "binary" else None

    def of(outputs: OutputsConfig) -> Target:
        named = {positive or "": outputs.score} if isinstance(outputs.score, str) else outputs.score or {}
        scores = {values.class_name(name) or "": column for name, column in named.items()}
        return Target(model.task, label, outputs.prediction, scores, positive)

    return structs.replace(
        of(model), version=model.version, baseline_model=of(model.baseline) if model.baseline else None
    )


def derived_metrics(monitor: Monitor, log: PredictionLog, found: list[ColumnScan]) -> list[DerivedMetric]:
    target, model, means = target_of(monitor), monitor.model, []
    scores, regression = list(target.scores.values()), target.task == "regression"
    output = (target.prediction if regression else None) or next(iter(scores), "")
    means += [
        DerivedMetric("above", output, f"share_above:{cutoff:g}", [output], cutoff)
        for cutoff in dict.fromkeys(model.cutoffs if model else ())
    ]
    if (
        scores
        and not regression
        and all(
            c.sketch.count and 0 <= c.sketch.values[0] <= c.sketch.values[-1] <= 1 for c in found if c.name in scores
        )
    ):
        means.append(DerivedMetric("confidence", output, "average_confidence", scores))
    if baseline_model := target.baseline_model:
        theirs = (baseline_model.prediction if regression else None) or next(iter(baseline_model.scores.values()), "")
        means += [DerivedMetric("gap", output, "baseline_gap", [output, theirs])] if output and theirs else []
        if target.prediction and baseline_model.prediction and not regression:
            means.append(
                DerivedMetric(
                    "disagreement",
                    target.prediction,
                    "baseline_disagreement",
                    [target.prediction, baseline_model.prediction],
                    numeric=False,
                )
            )
    if business := monitor.business:
        inputs = [BUSINESS, CONTROL] if business.control else [BUSINESS]
        means.append(DerivedMetric("business", business.name, "business_metric", inputs))
        means += [DerivedMetric("control", business.name, "control_metric", inputs)] if business.control else []
    if log.offline:
        shared = [column for column in found if column.role == "feature" and log.offline.find(column.name)]
        if not shared:
            raise InputError(
                f"skew.offline: {log.offline.title} shares no feature with the logs; check its column names"
            )
        means += [
            DerivedMetric("mismatch", c.name, "mismatch_rate", [c.name, OFFLINE + c.name, OFFLINE], numeric=c.numeric)
            for c in shared
        ]
    return means


def roles(monitor: Monitor, log: PredictionLog, with_outputs: bool = True) -> dict[str, Role]:
    """Every watched column but the label."""
    target = target_of(monitor)
    declared: dict[str, Role] = dict.fromkeys(target.scores.values(), "score")
    declared |= {name: role for name, role in ((target.prediction, "prediction"), (target.version, "version")) if name}  # type: ignore[misc]
    available = [name for table in log.tables for name in table.names]
    keys = {"features": monitor.features or (), "segments": monitor.segment_columns, "categorical": monitor.categorical}
    for key, names in (
        keys | {"labels.column": filter(None, [target.label]), "model": target.columns if with_outputs else ()}
    ).items():
        for name in names:
            if log.locate(name) is None:
                raise InputError(f"{key} names {name!r}, but the logs have no such column. {nearest(name, available)}")
    source, labels = monitor.source, monitor.labels
    named = [
        source.timestamp,
        source.id,
        target.label,
        labels and labels.arrived_at,
        *target.columns,
        *log.in_business_sql,
    ]
    taken = [name for name in named if name]
    spelt = [*(monitor.features or ()), *monitor.segment_columns, *monitor.categorical]
    features = monitor.features if monitor.features is not None else _unclaimed(log, taken, spelt)
    chosen: dict[str, Role] = {
        name: "feature" for name in (*features, *monitor.segment_columns) if name != target.label
    }
    chosen |= declared
    check_width(len(chosen))
    if not chosen:
        raise InputError("the logs have no column to watch besides the timestamp; add features to them")
    return chosen


def reference_roles(table: Table, roles: dict[str, Role]) -> dict[str, Role]:
    """The watched columns that a reference table holds, which must include a feature."""
    held = {name: role for name, role in roles.items() if table.find(name)}
    if "feature" not in held.values():
        raise InputError(f"the reference {table.title} shares no feature with the logs; check its column names")
    return held


def _unclaimed(log: PredictionLog, taken: list[str], spelt: list[str]) -> list[str]:
    """A column that the monitor names keeps the monitor's spelling."""
    found: list[str] = []
    for table in log.tables:
        check_width(len(table.names))
        claimed = set(values.match_names([*taken, *found], table.names).values())
        spelling = {column: name for name, column in values.match_names(spelt, table.names).items()}
        for column in (column for column in table.names if column not in claimed):
            kind = table.field(column).type
            if values.is_scalar(kind) or isinstance(kind, pa.BaseExtensionType):
                found.append(spelling.get(column, column))
            else:
                logger.info("%s is not watched: it holds %s", column, kind)
    return found


def column_scans(
    monitor: Monitor, chosen: dict[str, Role], first: pa.Table, untyped: Iterable[str]
) -> list[ColumnScan]:
    """Types are decided on the reference's first rows."""
    untyped, found = set(untyped), []
    for name, role in chosen.items():
        if role == "feature":
            numeric = name not in (*monitor.categorical, *monitor.segment_columns) and is_numeric(
                first[name], name in untyped
            )
        else:
            numeric = role == "score" or (
                role == "prediction" and bool(monitor.model and monitor.model.task == "regression")
            )
        spelt = name in (*(monitor.features or ()), *monitor.segment_columns, *monitor.categorical)
        if role == "feature" and not spelt and is_identifier(first[name], numeric):
            logger.info(
                "%s looks like an id or a date, so only its missing rate can alarm; list it in features to watch it",
                name,
            )
            role = "identifier"
        found.append(ColumnScan(name, role, numeric, segment=name in monitor.segment_columns))
    return found
