"""The review step: carry on with the retrains under way, and check that a promoted model is doing well live."""

from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import in_flight, probation
from driftloop.pipeline.retraining.request import RetrainRequest, request_for


def review(context: RunContext) -> RetrainRequest | None:
    """Move each retrain on as far as it can go. Returns the request whose challenger awaits approval, if one does."""
    settings = context.monitor.retrain
    if settings is None:
        return None
    # Probation comes first, since a rollback changes the champion that a waiting challenger would replace.
    try:
        probation.check_probation(context, settings)
    finally:
        records = in_flight.carry_on(context)
    awaiting = [record for record in records if record.outcome == "awaiting_approval"]
    return request_for(context, awaiting[-1]) if awaiting else None
