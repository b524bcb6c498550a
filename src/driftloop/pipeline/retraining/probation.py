"""Watches a promoted model through its first rounds, and rolls it back if the old one would plainly have done better.

Its period comes from the baseline that the promoted model was given, and each model names its own features. So a
later edit to the monitor moves nothing, and a probation that has ended stays so.
"""

import logging
from datetime import datetime
from typing import NamedTuple

import numpy as np

from driftloop.config.sections import RetrainConfig
from driftloop.core.data.arrays import Ints
from driftloop.core.data.windows import Window
from driftloop.core.retraining import gate
from driftloop.core.retraining.labelled_sample import MIN_TEST_ROWS, LabelledSample
from driftloop.core.tasks.losses import Gain, gain
from driftloop.core.tasks.registry import Loss
from driftloop.pipeline.baselines import cutover
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import lifecycle, promotion, samples
from driftloop.pipeline.retraining.model_rows import baseline_at_request, read_rows
from driftloop.pipeline.retraining.models import open_runner
from driftloop.pipeline.user_code import UserCodeError
from driftloop.store.retrains import RetrainRecord

logger = logging.getLogger(__name__)

_PROBATION_ROUNDS = 4  # for how many a promoted model is compared with the one that it replaced


class _Period(NamedTuple):
    """When a promoted model is on probation."""

    served: Window  # the rows that it is judged on
    last_labels_due: datetime


class _Comparison(NamedTuple):
    """The promoted model against the old one."""

    gain: Gain
    loss: Loss


def check_probation(context: RunContext, settings: RetrainConfig) -> None:
    """Check the latest promotion against the windows so far. If the old model cannot be run, record that and raise."""
    store = context.store
    record, latest = store.retrains.latest("promoted", "rolling_back", "rolled_back"), store.results.latest()
    if record is None or latest is None or record.outcome != "promoted":
        return
    if record.champion_version is None or record.probation_is_over:
        return
    period = _period(context, record)
    if period and record.reviewed_until and record.reviewed_until >= period.last_labels_due:
        store.retrains.end_probation(record.window_start)
    elif context.registry.champion() == record.champion_version:
        promotion.roll_back(context, "rolled back by hand, in the registry")
    elif period and (moved := promotion.moved_by_hand(context, record)):
        _warn(context, record, f"ended, since {moved}")
        store.retrains.end_probation(record.window_start)
    elif period and latest.window_end > (record.reviewed_until or period.served.start):
        _review(context, settings, record, period, latest.window_end)


def _period(context: RunContext, record: RetrainRecord) -> _Period | None:
    """None until serving has switched to the promoted model."""
    baselines = context.store.baselines
    own = cutover.baseline_of(context, record)
    if own is None:
        return None
    round_size = samples.rounds_of(context.sources, baselines.load(own.number).baseline).size
    served = Window(own.starts_at, own.starts_at + _PROBATION_ROUNDS * round_size)
    delays = [each.delay for each in baselines.all() if each.has_labels and each.number <= own.number]
    return _Period(served, served.end + (delays[-1] if delays else baselines.label_delays().delay))


def _review(
    context: RunContext, settings: RetrainConfig, record: RetrainRecord, period: _Period, now: datetime
) -> None:
    """Compare the two models on the labels that have come by now, and act on the result."""
    store, old = context.store, f"version {record.champion_version}"
    is_last_review = now >= period.last_labels_due
    span = Window(period.served.start, min(period.served.end, now - store.baselines.label_delays().hold))
    try:
        comparison = _compare(context, settings, record, span, now)
    except UserCodeError as error:
        lifecycle.note_on_probation(store, record.window_start, f"not compared with {old}, since {error.reason}")
        if is_last_review:
            store.retrains.end_probation(record.window_start)
        raise UserCodeError(
            f"version {record.challenger_version} cannot be compared with {old}, since {error.reason}",
            "It will not be rolled back automatically; watch it, and use `driftloop rollback` if need be",
        ) from None

    if comparison and gate.is_clearly_worse(comparison.gain):
        old_loss, new_loss, _, row_count = comparison.gain
        figures = f"{comparison.loss} {new_loss:.4g} live, where {old} would have had {old_loss:.4g}"
        promotion.roll_back(context, f"rolled back: {figures}, on {row_count:,} rows")
        return
    if comparison:
        lifecycle.note_on_probation(store, record.window_start, None)
        store.retrains.mark_reviewed(record.window_start, now)
    elif is_last_review and record.reviewed_until is None:
        _warn(context, record, f"not compared with {old}, since the logs hold too few labelled rows that it served")
    if is_last_review:
        store.retrains.end_probation(record.window_start)


def _compare(
    context: RunContext, settings: RetrainConfig, record: RetrainRecord, span: Window, as_of: datetime
) -> _Comparison | None:
    """Run the old model on the labelled rows that the promoted one served in a span. None if there are too few."""
    assert record.champion_version is not None and record.challenger_version is not None
    sample, data = read_rows(context, record, span, inputs=())
    if len(_rows_served(context, record, sample, span, as_of)) < MIN_TEST_ROWS:
        return None

    features = baseline_at_request(context, record).baseline.features
    with open_runner(context, settings) as runner:
        old = runner.registered(record.champion_version, features)
        # The promoted model is scored by its logged outputs. It is run only if the logs have none.
        new = (
            None if np.isfinite(sample.logged_losses).any() else runner.registered(record.challenger_version, features)
        )
        inputs = [*old.features, *(new.features if new else ())]
        if not set(inputs) <= set(data.frame):
            sample, data = read_rows(context, record, span, inputs)
        rows = _rows_served(context, record, sample, span, as_of)

        old_outputs = runner.outputs(old, data, rows)
        new_outputs = runner.outputs(new, data, rows) if new else None
    loss = data.loss_for(new_outputs or old_outputs, data.loss_for(old_outputs, sample.loss))
    sample.set_loss(loss)
    new_losses = data.losses(new_outputs, rows, loss) if new_outputs else sample.logged_losses[rows]
    result = gain(data.losses(old_outputs, rows, loss), new_losses)
    return _Comparison(result, loss) if result.rows >= MIN_TEST_ROWS else None


def _rows_served(
    context: RunContext, record: RetrainRecord, sample: LabelledSample, span: Window, as_of: datetime
) -> Ints:
    """The span's labelled rows, without those of data faults and those that an earlier model still served."""
    rows = sample.labelled_rows(span, as_of, samples.faulty_spans(context))
    version_column = sample.task.target.version
    if version_column is None or len(rows) == 0:
        return rows
    codes, versions = sample.chunk.levels(version_column)
    replaced = cutover.replaced_versions(context, record) - {None}
    return rows[~np.array([version in replaced for version in versions])[codes[rows]]]


def _warn(context: RunContext, record: RetrainRecord, note: str) -> None:
    logger.warning("%s: probation of version %s: %s", context.monitor.name, record.challenger_version, note)
    lifecycle.note_on_probation(context.store, record.window_start, note)
