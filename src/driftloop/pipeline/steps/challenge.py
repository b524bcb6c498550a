"""The challenge step: run the monitor's trainer for a retrain request, and put its model to the gate."""

from datetime import datetime

from driftloop.errors import DriftloopError, first_line
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import challenger, lifecycle, promotion
from driftloop.pipeline.user_code import UserCodeError
from driftloop.store.retrains import RetrainRecord


def challenge(context: RunContext, window_start: datetime) -> RetrainRecord:
    """Take the retrain that this window asked for as far as it can go without a person. A repeat changes nothing."""
    settings = context.monitor.retrain
    with challenger.lock(context):
        record = context.store.retrains.require(window_start)
        if settings and settings.trainer and _needs_training(context, record):
            try:
                challenger.train_and_gate(context, settings, record)
            except UserCodeError:
                raise  # it has been recorded
            except Exception as error:
                lifecycle.fail(context.store, window_start, _storable_reason(error))
                raise
    return promotion.advance(context, window_start)


def _needs_training(context: RunContext, record: RetrainRecord) -> bool:
    """A failed retrain is tried again, unless a later one has taken its place."""
    if record.plan is None:
        return False
    is_retry = record.outcome == "failed" and record == context.store.retrains.latest()
    return record.outcome == "requested" or is_retry


def _storable_reason(error: Exception) -> str:
    """Only Driftloop's own errors are quoted, since another library's may have a row in it."""
    return first_line(error) if isinstance(error, DriftloopError) else f"the retrain raised {type(error).__name__}"
