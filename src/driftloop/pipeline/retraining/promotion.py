"""Moves the registry's alias. The intent is stored first, so whoever comes after a crash finishes the job."""

from datetime import UTC, datetime
from typing import Any

from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING
from driftloop.errors import InputError
from driftloop.pipeline.context import RunContext


def key(record: Any) -> str:
    return f"retrain-{record.window_start:%Y%m%dT%H%M}"


def advance(context: RunContext, window_start: datetime, approved: bool | None = None, note: str = "") -> str:
    """Take a retrain as far as it can go, given a person's answer if there is one. Returns its outcome."""
    retrains, retrain = context.store.retrains, context.monitor.retrain
    with context.lock():
        record = retrains.get(window_start)
        if record.outcome == "awaiting_approval":
            if approved or (approved is None and retrain and retrain.promote == "auto"):
                retrains.record(window_start, "promoting", champion_version=context.registry.champion())
            elif approved is False:
                retrains.record(window_start, "declined", reason=f"{note or 'declined'}; {record.reason}")
            record = retrains.get(window_start)
        if record.outcome == "promoting":
            context.registry.set_alias(record.challenger_version)
            latest = context.store.results.latest()
            context.store.incidents.close_open(latest.window_start, ANSWERED_BY_RETRAINING)
            retrains.record(window_start, "promoted", settled_window=latest.window_start, effective_at=_now(context))
        elif record.outcome == "rolling_back":
            context.registry.set_alias(record.champion_version)
            retrains.record(window_start, "rolled_back", effective_at=_now(context))
        return str(retrains.get(window_start).outcome)


def _now(context: RunContext) -> datetime:
    """By the logs' clock, which is in the past where history is being replayed."""
    row = context.store.monitors.get()
    return datetime.now(UTC) if row.live or row.clock is None else row.clock


def find_awaiting_approval(context: RunContext) -> Any:
    """The retrain that awaits a person's answer."""
    if record := next(
        (record for record in context.store.retrains.all() if record.outcome == "awaiting_approval"), None
    ):
        return record
    raise InputError(
        f"no challenger of {context.monitor.name} awaits approval; `driftloop export MONITOR retrains` lists them all"
    )


def roll_back(context: RunContext, reason: str) -> Any:
    """Undo the latest promotion. Returns its record."""
    with context.lock():
        record = next(
            (
                r
                for r in reversed(context.store.retrains.all())
                if r.outcome in ("promoted", "rolling_back", "rolled_back")
            ),
            None,
        )
        if record is None or record.outcome == "rolled_back":
            raise InputError(
                f"{context.monitor.name} has no promotion to undo; to go further back, move the alias in MLflow"
            )
        if record.champion_version is None:
            raise InputError(
                f"{context.registry} had no version before {record.challenger_version}; move the alias in MLflow"
            )
        if (champion := context.registry.champion()) not in (
            record.challenger_version,
            record.champion_version,
        ):
            raise InputError(f"{context.registry} has since been moved to version {champion}; move it back in MLflow")
        context.store.retrains.record(record.window_start, "rolling_back", reason=reason)
    advance(context, record.window_start)
    return record


def answer(context: RunContext, window_start: datetime, *, approved: bool, decline_reason: str) -> str:
    return advance(context, window_start, approved, decline_reason)


waiting = find_awaiting_approval  # OLD-API
