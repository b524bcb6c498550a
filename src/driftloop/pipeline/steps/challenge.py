"""The challenge step: run the monitor's trainer for a retrain request, and put its model to the gate."""

from datetime import datetime

from driftloop.errors import InputError, first_line
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import challenger, lifecycle, promotion
from driftloop.store.retrains import RetrainRecord


def challenge(context: RunContext, window_start: datetime) -> RetrainRecord:
    """Take the retrain that this window asked for as far as it can go without a person. A repeat changes nothing."""
    settings = context.monitor.retrain
    with challenger.lock(context):
        record = context.store.retrains.get(window_start)
        if record is None or settings is None:
            raise InputError(
                f"{context.monitor.name} has no retrain request for {window_start}; a monitor's decision makes one"
            )
        if settings.trainer and _needs_training(context, record):
            try:
                challenger.train_and_gate(context, settings, record, settings.trainer)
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
    """The error's first line, cut short where it goes on to quote its cause: users' code may have put a row there."""
    if error.__cause__ is None:
        return first_line(error)
    return first_line(error).partition(": ")[0]
