"""Promotes a challenger, watches it through its probation, and rolls it back.

The intent to move the registry's alias is stored before it is moved. `advance` finishes what a crash left half done.
"""

from datetime import UTC, datetime

import numpy as np

from driftloop.core.data.windows import Window
from driftloop.core.retraining import gate
from driftloop.core.retraining.feedback import Outcome
from driftloop.core.tasks.losses import gain
from driftloop.errors import InputError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import unmasked_columns
from driftloop.pipeline.retraining import lifecycle, samples
from driftloop.pipeline.retraining.evaluation import ModelData
from driftloop.store.retrains import RetrainRecord

# For how many rounds a promoted model is compared with the one that it replaced.
_PROBATION_ROUNDS = 4


def find_awaiting_approval(context: RunContext) -> RetrainRecord:
    """The retrain that awaits a person's answer. It is an `InputError` if none does."""
    for record in context.store.retrains.all():
        if record.outcome == "awaiting_approval":
            return record
    raise InputError(
        f"no challenger of {context.monitor.name} awaits approval; `driftloop export MONITOR retrains` lists them all"
    )


def answer(context: RunContext, window_start: datetime, *, approved: bool, decline_reason: str) -> Outcome:
    """Promote or decline a challenger, unless it has already been answered. Returns the retrain's outcome."""
    with context.lock():
        record = _get(context, window_start)
        if record.outcome == "awaiting_approval":
            if approved:
                record = lifecycle.begin_promotion(context.store, window_start, context.registry.champion())
            else:
                record = lifecycle.decline(context.store, window_start, f"{decline_reason}; {record.reason}")
        return _move_alias(context, record).outcome


def advance(context: RunContext, window_start: datetime) -> RetrainRecord:
    """Take a retrain as far as it can go without a person's answer, and return it as it then stands."""
    settings = context.monitor.retrain
    with context.lock():
        record = _get(context, window_start)
        if record.outcome == "awaiting_approval" and settings and settings.promote == "auto":
            record = lifecycle.begin_promotion(context.store, window_start, context.registry.champion())
        return _move_alias(context, record)


def roll_back(context: RunContext, reason: str) -> RetrainRecord:
    """Undo the latest promotion, and return its record."""
    registry = context.registry
    with context.lock():
        record = context.store.retrains.latest("promoted", "rolling_back", "rolled_back")
        if record is None or record.outcome == "rolled_back":
            raise InputError(
                f"{context.monitor.name} has no promotion to undo; to go further back, move the alias in MLflow"
            )
        if record.champion_version is None:
            raise InputError(f"{registry} had no version before {record.challenger_version}; move the alias in MLflow")
        in_production = registry.champion()
        if in_production not in (record.challenger_version, record.champion_version):
            raise InputError(f"{registry} has since been moved to version {in_production}; move it back in MLflow")
        return _move_alias(context, lifecycle.begin_rollback(context.store, record.window_start, reason))


def check_probation(context: RunContext, record: RetrainRecord) -> None:
    """Run the old model on the rows that a promoted one has served. If it would plainly have done better, roll back."""
    store = context.store
    serving_since, latest = store.baselines.all()[-1].starts_at, store.results.latest()
    if record.champion_version is None or latest is None:
        return
    # The promoted model gets a baseline of its own when serving switches to it.
    if not record.window_start < serving_since < latest.window_end:
        return

    label_delays = store.baselines.label_delays()
    round_size = samples.rounds_of(context.sources, store.baselines.current()).size
    probation_end = serving_since + _PROBATION_ROUNDS * round_size
    last_labels_due = probation_end + label_delays.delay
    if record.reviewed_until and record.reviewed_until >= min(latest.window_end, last_labels_due):
        return

    span = Window(serving_since, min(probation_end, latest.window_end - label_delays.hold))
    if reason := _reason_to_roll_back(context, record.champion_version, span, as_of=latest.window_end):
        roll_back(context, reason)
    else:
        store.retrains.mark_reviewed(record.window_start, latest.window_end)


def _reason_to_roll_back(context: RunContext, old_version: str, span: Window, as_of: datetime) -> str | None:
    """How the logged outputs in a span were plainly worse than the old version's would have been, if they were."""
    baseline, log = context.store.baselines.current(), context.sources.log
    sample = samples.read(context.sources, baseline, span, extra_columns=unmasked_columns(log))
    rows = sample.labelled_rows(span, as_of, samples.faulty_spans(context))
    if len(rows) == 0:
        return None
    data = ModelData(sample.chunk.table.take(rows), log, baseline.features, baseline.target)
    old_losses = data.losses(context.registry.load(old_version), np.arange(len(rows)), sample.loss)
    comparison = gain(old_losses, sample.logged_losses[rows])
    if not gate.is_clearly_worse(comparison):
        return None
    return (
        f"rolled back: {sample.loss} {comparison.second:.4g} live, where version {old_version} would have had "
        f"{comparison.first:.4g}, on {comparison.rows:,} rows"
    )


def _get(context: RunContext, window_start: datetime) -> RetrainRecord:
    record = context.store.retrains.get(window_start)
    assert record is not None  # callers have just read it, and a record is never deleted
    return record


def _move_alias(context: RunContext, record: RetrainRecord) -> RetrainRecord:
    """Carry out a stored intent to promote or roll back, if there is one. The caller holds the monitor's lock."""
    store = context.store
    if record.outcome == "promoting":
        latest = store.results.latest()
        assert record.challenger_version is not None and latest is not None
        context.registry.set_alias(record.challenger_version)
        return lifecycle.finish_promotion(
            store, record.window_start, effective_at=_logs_clock(context), newest_window=latest.window_start
        )
    if record.outcome == "rolling_back":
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
