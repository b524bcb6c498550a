"""Promotes a challenger and rolls it back, unless someone has moved the registry's alias meanwhile.

The intent to move the alias is stored before it is moved. `advance` finishes what a crash left half done.
"""

import logging
from datetime import UTC, datetime

from driftloop.errors import InputError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import lifecycle
from driftloop.store.retrains import RetrainRecord

logger = logging.getLogger(__name__)


def answer(context: RunContext, *, approved: bool, decline_reason: str) -> RetrainRecord:
    """Promote or decline the waiting challenger. It is an `InputError` if none waits, or if that cannot be done."""
    store = context.store
    with context.lock():
        record = store.retrains.latest("awaiting_approval", "promoting")
        if record is None:
            newest = store.retrains.latest()
            standing = f"its latest retrain is {newest.outcome}: {newest.reason}" if newest else "it has had no retrain"
            raise InputError(f"no challenger of {context.monitor.name} awaits approval; {standing}")
        if record.outcome == "awaiting_approval":
            record = lifecycle.answer(store, record.window_start, approved=approved, decline_reason=decline_reason)
        elif not approved and context.registry.champion() != record.challenger_version:
            record = lifecycle.decline(store, record.window_start, decline_reason)  # the approval never took effect
        record = _carry_out(context, record)
    require_answer_held(record, approved=approved)
    return record


def require_answer_held(record: RetrainRecord, *, approved: bool) -> None:
    """Raise an `InputError` unless the retrain has ended as a person's answer asked."""
    if record.outcome == ("promoted" if approved else "declined"):
        return
    version = f"version {record.challenger_version}"
    if record.outcome in ("promoting", "promoted"):
        raise InputError(
            f"{version} has already been approved, so it was not declined; `driftloop rollback` undoes that"
        )
    raise InputError(
        f"this answer changed nothing, since the retrain is {record.outcome}: {record.reason}. "
        f"To serve {version} all the same, move the alias in MLflow"
    )


def advance(context: RunContext, window_start: datetime) -> RetrainRecord:
    """Take a retrain as far as it can go without a person's answer, and return it as it then stands."""
    settings = context.monitor.retrain
    with context.lock():
        record = context.store.retrains.require(window_start)
        if record.outcome == "awaiting_approval":
            is_automatic = settings is not None and settings.promote == "auto"
            # A person who has pointed the alias at the challenger has approved it.
            if not is_automatic and context.registry.champion() != record.challenger_version:
                return _end_if_unpromotable(context, record) or record
            record = lifecycle.answer(context.store, window_start, approved=True)
        return _carry_out(context, record)


def roll_back(context: RunContext, reason: str) -> RetrainRecord:
    """Undo the latest promotion, and return its record."""
    with context.lock():
        record = context.store.retrains.latest("promoted", "rolling_back", "rolled_back")
        if record is None or record.outcome == "rolled_back":
            raise InputError(
                f"{context.monitor.name} has no promotion to undo; to go further back, move the alias in MLflow"
            )
        if record.outcome == "promoted" and not _obstacle_to_rollback(context, record):
            record = lifecycle.begin_rollback(context.store, record.window_start, reason)
        record = _carry_out(context, record)
        if record.outcome != "rolled_back":
            raise InputError(f"{_obstacle_to_rollback(context, record)}; move the alias in MLflow")
        return record


def moved_by_hand(context: RunContext, record: RetrainRecord) -> str | None:
    """A sentence on where the alias points, if that is neither to the retrain's challenger nor to its champion."""
    in_production = context.registry.champion()
    if in_production in (None, record.challenger_version, record.champion_version):
        return None
    return f"{context.registry} has since been moved to version {in_production}"


def _obstacle_to_rollback(context: RunContext, record: RetrainRecord) -> str | None:
    if record.champion_version is None:
        return f"{context.registry} had no version before {record.challenger_version}"
    if not context.registry.has(record.champion_version):
        return f"version {record.champion_version} has been deleted from the registry"
    return moved_by_hand(context, record)


def _end_if_unpromotable(context: RunContext, record: RetrainRecord) -> RetrainRecord | None:
    """End a retrain whose challenger is gone, or would replace a champion that it was never compared with."""
    store, version = context.store, record.challenger_version
    if version is None or not context.registry.has(version):
        reason = f"version {version} was deleted from the registry before it was promoted"
        ended = lifecycle.fail_promotion(store, record.window_start, reason)
    elif moved := moved_by_hand(context, record):
        reason = f"{moved}, which version {version} was never compared with"
        ended = lifecycle.decline(store, record.window_start, reason)
    else:
        return None
    logger.warning("%s: %s", context.monitor.name, reason)
    return ended


def _carry_out(context: RunContext, record: RetrainRecord) -> RetrainRecord:
    """Carry out a stored intent to promote or roll back, if there is one. The caller holds the monitor's lock."""
    store = context.store
    if record.outcome == "promoting":
        if ended := _end_if_unpromotable(context, record):
            return ended
        latest = store.results.latest()
        assert record.challenger_version is not None and latest is not None
        context.registry.set_alias(record.challenger_version)
        return lifecycle.finish_promotion(
            store, record.window_start, effective_at=_logs_clock(context), newest_window=latest.window_start
        )
    if record.outcome == "rolling_back":
        if obstacle := _obstacle_to_rollback(context, record):
            logger.warning("%s: the rollback was given up, since %s", context.monitor.name, obstacle)
            return lifecycle.give_up_rollback(store, record.window_start, obstacle)
        assert record.champion_version is not None
        context.registry.set_alias(record.champion_version)
        return lifecycle.finish_rollback(store, record.window_start, effective_at=_logs_clock(context))
    return record


def _logs_clock(context: RunContext) -> datetime:
    """The time by the logs' clock, which is in the past while history is being replayed."""
    monitor_record = context.store.monitors.get()
    if monitor_record is None or monitor_record.live or monitor_record.clock is None:
        return datetime.now(UTC)
    return monitor_record.clock
