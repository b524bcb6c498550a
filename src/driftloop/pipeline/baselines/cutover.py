"""Finds the window in which serving switched model, after a promotion or a rollback."""

from datetime import datetime
from typing import NamedTuple

from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import Window
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.pipeline.context import RunContext
from driftloop.store.records import BaselineRecord, Origin, OriginKind
from driftloop.store.retrains import RetrainRecord
from driftloop.warehouse.counts import count_levels

# A window counts as the new model's although up to this share of its time, or of its rows, was still the old one's.
_OLD_MODEL_SHARE = 0.1


class Cutover(NamedTuple):
    """The point at which serving switched model."""

    retrain: RetrainRecord  # the promotion or rollback
    start: datetime  # of the first window that the new model served


def find_cutover(context: RunContext, current: BaselineRecord, due: list[Window]) -> Cutover | None:
    """If the latest promotion or rollback has no baseline yet, find the first due window that its model served.

    Logs with no version column are taken to switch at once.
    """
    retrain = retrain_without_baseline(context, current)
    if retrain is None or retrain.effective_at is None:
        return None
    candidates = [
        window
        for window in due
        if window.start + (window.end - window.start) * _OLD_MODEL_SHARE >= retrain.effective_at
    ]
    if not candidates:
        return None

    baseline = context.store.baselines.load(current.number).baseline
    old_version = _commonest_version(baseline)
    rows_by_version = count_levels(context.sources.log, candidates, baseline.target.version or "")
    for window, counts in zip(candidates, rows_by_version, strict=True):
        old_rows = 0 if old_version is None else counts[old_version]
        if old_rows < _OLD_MODEL_SHARE * counts.total():
            return Cutover(retrain, window.start)
    return None


def retrain_without_baseline(context: RunContext, current: BaselineRecord) -> RetrainRecord | None:
    """The latest promotion or rollback, unless the current baseline was fitted for it or after it."""
    retrain = context.store.retrains.latest("promoted", "rolled_back")
    if retrain is None or retrain.effective_at is None:
        return None
    has_baseline = current.starts_at > retrain.effective_at or current.origin == origin_of(retrain)
    return None if has_baseline else retrain


def _commonest_version(baseline: Baseline) -> str | None:
    """The model version that served most of the baseline's reference, if the logs name one."""
    for _, column in baseline.reference.schema.columns_of(CategoricalColumn):
        if column.name == baseline.target.version and column.levels:
            return column.levels[0]
    return None


def origin_of(retrain: RetrainRecord) -> Origin:
    return Origin(OriginKind(retrain.outcome), retrain.window_start.isoformat())
