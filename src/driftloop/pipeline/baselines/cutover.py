"""Finds the window in which serving switched model, after a promotion or a rollback.

The logs may name versions in their own way. So the replaced model is known by the names that they showed before the
change, and any other name is taken for the new model's.
"""

import re
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from driftloop.core.data.windows import DAY, Window
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.pipeline.context import RunContext
from driftloop.store.records import BaselineRecord, Origin, OriginKind
from driftloop.store.retrains import RetrainRecord
from driftloop.warehouse.counts import count_levels

# A window counts as the new model's although up to this share of its time had passed before the switch.
_EARLY_SHARE = 0.1

Version = str | None  # as the logs name it; None where they do not


class Cutover(NamedTuple):
    """The point at which serving switched model."""

    retrain: RetrainRecord  # the promotion or rollback
    start: datetime  # of the first window that the new model served


def find_cutover(context: RunContext, current: BaselineRecord, due: list[Window]) -> Cutover | None:
    """If the latest promotion or rollback has no baseline yet, find the first due window that its model served.

    That is one in which it has half of the rows or more, so a canary is no cutover and a holdback does not prevent
    one. Logs that name no versions are taken to switch at once.
    """
    retrain = retrain_without_baseline(context, current)
    if retrain is None or retrain.effective_at is None:
        return None
    candidates = [window for window in due if _opening(window, _EARLY_SHARE).end >= retrain.effective_at]
    if not candidates:
        return None

    replaced = replaced_versions(context, retrain) if _version_column(context) else set()
    for window, rows in zip(candidates, _count_versions(context, candidates), strict=True):
        if rows and _is_mostly_new(rows, replaced):
            # After a switch later in the window than `_EARLY_SHARE`, most of this opening is the old model's.
            (opening_rows,) = _count_versions(context, [_opening(window, 2 * _EARLY_SHARE)])
            if not opening_rows or _is_mostly_new(opening_rows, replaced):
                return Cutover(retrain, window.start)
    return None


def retrain_without_baseline(context: RunContext, current: BaselineRecord) -> RetrainRecord | None:
    """The latest promotion or rollback, unless its model has been given a baseline. One for an edit does not count."""
    retrain = context.store.retrains.latest("promoted", "rolled_back")
    if retrain is None or retrain.effective_at is None or baseline_of(context, retrain):
        return None
    # Earlier releases did let an edit's baseline stand in, and held the model's probation on it.
    had_probation = retrain.outcome == "promoted" and retrain.reviewed_until is not None
    return None if had_probation and current.starts_at > retrain.effective_at else retrain


def baseline_of(context: RunContext, retrain: RetrainRecord) -> BaselineRecord | None:
    """The baseline that was fitted when serving switched, after this promotion or rollback."""
    return next((record for record in context.store.baselines.all() if record.origin == origin_of(retrain)), None)


def origin_of(retrain: RetrainRecord) -> Origin:
    return Origin(OriginKind(retrain.outcome), retrain.window_start.isoformat())


def replaced_versions(context: RunContext, retrain: RetrainRecord) -> set[Version]:
    """What the logs call the models that a promotion or a rollback has replaced."""
    assert retrain.effective_at is not None
    # The challenger did not exist when it was asked for, so whatever served then is older.
    at_request = _versions_before(context, context.monitor.calendar.at(retrain.window_start).end)
    at_change = _versions_before(context, retrain.effective_at)
    if retrain.outcome == "rolled_back":
        return at_change - (at_request or {retrain.champion_version}) if at_change else {retrain.challenger_version}
    # It may have served some rows as a canary while it awaited approval.
    others = at_change if at_request or at_change else {retrain.champion_version, *_reference_versions(context)}
    return at_request | {version for version in others if not _names(version, retrain.challenger_version)}


def _is_mostly_new(rows: Counter[Version], replaced: set[Version]) -> bool:
    """Whether half of the rows or more have a new version. Those with none count as old if the old model's had none."""
    named = [version for version in rows if version is not None]
    if not named:
        return replaced <= {None}
    old_rows = sum(rows[version] for version in replaced)
    return sum(rows[version] for version in named if version not in replaced) >= old_rows


def _names(logged: Version, registered: str | None) -> bool:
    """Whether a logged version, such as "7", "v7" or "churn/7", ends with this version of the registry."""
    return logged is not None and re.search(rf"(?<![\d.]){registered}$", logged) is not None


def _versions_before(context: RunContext, moment: datetime) -> set[Version]:
    """The versions in the last window or day before a moment. There are none if the logs no longer hold its rows."""
    (rows,) = _count_versions(context, [Window(moment - max(context.monitor.calendar.size, DAY), moment)])
    return set(rows)


def _reference_versions(context: RunContext) -> list[str]:
    """The versions that served the current baseline's reference."""
    schema, column_name = context.store.baselines.current().reference.schema, _version_column(context)
    columns = [column for _, column in schema.columns_of(CategoricalColumn) if column.name == column_name]
    return [level for column in columns for level in column.levels]


def _count_versions(context: RunContext, windows: list[Window]) -> list[Counter[Version]]:
    return count_levels(context.sources.log, windows, _version_column(context) or "")


def _version_column(context: RunContext) -> str | None:
    return context.monitor.model.version if context.monitor.model else None


def _opening(window: Window, share: float) -> Window:
    """The first part of a window, to the second."""
    return Window(window.start, (window.start + (window.end - window.start) * share).replace(microsecond=0))
