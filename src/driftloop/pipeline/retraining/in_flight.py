"""Moves on each retrain that is under way, so that none waits for ever."""

from datetime import UTC, datetime

from driftloop.core.retraining.feedback import IN_FLIGHT
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import APPROVAL_TIMEOUT, challenger, lifecycle, promotion
from driftloop.store.retrains import RetrainRecord


def carry_on(context: RunContext) -> list[RetrainRecord]:
    """Take each retrain in flight as far as it can go, and return them as they then stand."""
    return [_carry_on(context, record) for record in context.store.retrains.all() if record.outcome in IN_FLIGHT]


def _carry_on(context: RunContext, record: RetrainRecord) -> RetrainRecord:
    if record.outcome == "requested":
        _look_for_model(context, record)
    record = promotion.advance(context, record.window_start)
    if record.outcome == "awaiting_approval" and datetime.now(UTC) - record.updated_at > APPROVAL_TIMEOUT:
        reason = f"nobody answered in {APPROVAL_TIMEOUT.days} days"
        return lifecycle.answer(context.store, record.window_start, approved=False, decline_reason=reason)
    return record


def _look_for_model(context: RunContext, record: RetrainRecord) -> None:
    """Gate the model that the user's DAG has delivered, or give up on one that has not come."""
    settings, store = context.monitor.retrain, context.store
    if settings is None or not context.monitor.can_gate:
        lifecycle.give_up_waiting(store, record.window_start, "the monitor was edited, and no longer gates challengers")
    elif settings.dag_id and (version := challenger.delivered_version(context, record)):
        challenger.gate_delivered_version(context, settings, record, version)
    elif datetime.now(UTC) - record.exactly_requested_at > settings.timeout:
        reason = f"no model came within {settings.timeout}; see the retraining DAG"
        lifecycle.give_up_waiting(store, record.window_start, reason)
