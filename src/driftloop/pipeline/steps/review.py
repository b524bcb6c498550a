"""The review step: carry on with the retrains under way, and check that a promoted model is doing well live."""

from datetime import UTC, datetime

from driftloop.config.sections import RetrainConfig
from driftloop.core.retraining.feedback import IN_FLIGHT
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import APPROVAL_TIMEOUT, challenger, lifecycle, promotion
from driftloop.pipeline.retraining.request import RetrainRequest, request_for
from driftloop.store.retrains import RetrainRecord


def review(context: RunContext) -> RetrainRequest | None:
    """Move each retrain on as far as it can go. Returns the request whose challenger awaits approval, if one does."""
    settings, retrains = context.monitor.retrain, context.store.retrains
    if settings is None:
        return None
    awaiting_approval = None
    for record in retrains.all():
        if record.outcome in IN_FLIGHT:
            updated = _carry_on(context, settings, record)
            if updated.outcome == "awaiting_approval":
                awaiting_approval = request_for(context, updated)

    newest = retrains.latest()
    if newest and newest.outcome == "promoted":
        promotion.check_probation(context, newest)
    return awaiting_approval


def _carry_on(context: RunContext, settings: RetrainConfig, record: RetrainRecord) -> RetrainRecord:
    """Gate the model that the user's DAG has delivered, give up on what has waited too long, or finish a promotion."""
    window_start = record.window_start
    waited = datetime.now(UTC) - record.updated_at
    if record.outcome == "requested":
        delivered_version = context.registry.newest_since(record.requested_at) if settings.dag_id else None
        if delivered_version:
            challenger.gate_registered_version(context, settings, record, delivered_version)
        elif waited > settings.timeout:
            reason = f"no model came within {settings.timeout}; see the retraining DAG"
            lifecycle.fail(context.store, window_start, reason)
    elif record.outcome == "awaiting_approval" and waited > APPROVAL_TIMEOUT:
        reason = f"nobody answered in {APPROVAL_TIMEOUT.days} days"
        promotion.answer(context, window_start, approved=False, decline_reason=reason)
    return promotion.advance(context, window_start)
