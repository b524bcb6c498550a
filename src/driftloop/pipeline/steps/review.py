"""The review step: carry on with retrains under way, and check that a promoted model is doing well live."""

from datetime import UTC, datetime, timedelta
from typing import Any

from driftloop.core.data.windows import Window
from driftloop.core.retraining import gate
from driftloop.core.retraining.feedback import IN_FLIGHT
from driftloop.core.retraining.plan import not_excluded
from driftloop.core.tasks.losses import gain
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import to_frame, unmasked
from driftloop.pipeline.retraining import evaluation, promotion, samples
from driftloop.pipeline.steps.decide import Request, faulty_spans, request_for

_PROBATION = 4  # rounds
_APPROVAL = timedelta(days=14)


def review(context: RunContext) -> Request | None:
    """Returns the request whose challenger awaits approval, if one does."""
    retrain, waiting = context.monitor.retrain, None
    for record in (record for record in context.store.retrains.all() if retrain and record.outcome in IN_FLIGHT):
        assert retrain is not None
        age, start = datetime.now(UTC) - record.updated_at, record.window_start
        if (
            record.outcome == "requested"
            and retrain.dag_id
            and (version := context.registry.newest_since(record.requested_at))
        ):
            from driftloop.pipeline.retraining.challenger import judge_registered

            judge_registered(context, record, version)
        elif record.outcome == "requested" and age > retrain.timeout:
            context.store.retrains.record(
                start, "failed", reason=f"no model came within {retrain.timeout}; see the retraining DAG"
            )
        expired = record.outcome == "awaiting_approval" and age > _APPROVAL
        outcome = promotion.advance(
            context, start, False if expired else None, f"nobody answered in {_APPROVAL.days} days"
        )
        waiting = request_for(context, context.store.retrains.get(start)) if outcome == "awaiting_approval" else waiting
    if retrain and (records := context.store.retrains.all()) and records[-1].outcome == "promoted":
        _probation(context, records[-1])
    return waiting


def _probation(context: RunContext, record: Any) -> None:
    """Run the old model on the rows that the new one has served. If that would plainly have been better, go back."""
    entries, latest = context.store.baselines.entries(), context.store.results.latest()
    entry = entries[-1]
    if (
        record.champion_version is None
        or entry.starts_at <= record.window_start
        or latest.window_end <= entry.starts_at
    ):
        return
    baseline = context.store.baselines.load(entry.baseline)[0]
    hold, delay = context.store.baselines.label_delays()
    end = entry.starts_at + _PROBATION * samples.rounds_of(context.sources, baseline).size
    if record.reviewed_until and (record.reviewed_until >= latest.window_end or record.reviewed_until >= end + delay):
        return
    span = Window(entry.starts_at, min(end, latest.window_end - hold))
    recent = samples.read(context.sources, baseline, span, also=unmasked(context.sources.log))
    rows = recent.known(span, latest.window_end)
    rows = rows[not_excluded(recent.arrivals.time[rows], faulty_spans(context))]
    if len(rows):
        table, target = recent.chunk.table.take(rows), baseline.target
        features, old = (
            to_frame(table, context.sources.log)[baseline.features],
            context.registry.load(record.champion_version),
        )
        found = gain(evaluation.losses(old, features, table[target.label], target, recent.loss), recent.served[rows])
        if gate.harms(found):
            said = (
                f"{recent.loss} {found.second:.4g} live, where version {record.champion_version} would have had "
                f"{found.first:.4g}"
            )
            promotion.roll_back(context, f"rolled back: {said}, on {found.rows:,} rows")
            return
    context.store.retrains.mark_reviewed(record.window_start, latest.window_end)
