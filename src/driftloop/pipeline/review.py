"""The review step: carry on with retrains under way, and check that a promoted model is doing well live."""

from datetime import UTC, datetime, timedelta
from typing import Any

from driftloop.core.retraining import gate
from driftloop.core.retraining.history import IN_FLIGHT
from driftloop.core.retraining.losses import gain
from driftloop.core.retraining.plan import outside
from driftloop.core.windows import Window
from driftloop.pipeline import promotion, prospects, serving
from driftloop.pipeline.decide import Request, faulty_spans, request_for
from driftloop.pipeline.frames import to_frame, unmasked
from driftloop.pipeline.session import Session

_PROBATION = 4  # rounds
_APPROVAL = timedelta(days=14)


def review(session: Session) -> Request | None:
    """Returns the request whose challenger awaits approval, if one does."""
    retrain, waiting = session.monitor.retrain, None
    for record in (record for record in session.retrains.all() if retrain and record.outcome in IN_FLIGHT):
        assert retrain is not None
        age, start = datetime.now(UTC) - record.updated_at, record.window_start
        if (
            record.outcome == "requested"
            and retrain.dag_id
            and (version := session.registry.newest_since(record.requested_at))
        ):
            from driftloop.pipeline.challenge import judge_registered

            judge_registered(session, record, version)
        elif record.outcome == "requested" and age > retrain.timeout:
            session.retrains.record(
                start, "failed", reason=f"no model came within {retrain.timeout}; see the retraining DAG"
            )
        expired = record.outcome == "awaiting_approval" and age > _APPROVAL
        outcome = promotion.advance(
            session, start, False if expired else None, f"nobody answered in {_APPROVAL.days} days"
        )
        waiting = request_for(session, session.retrains.get(start)) if outcome == "awaiting_approval" else waiting
    if retrain and (records := session.retrains.all()) and records[-1].outcome == "promoted":
        _probation(session, records[-1])
    return waiting


def _probation(session: Session, record: Any) -> None:
    """Run the old model on the rows that the new one has served. If that would plainly have been better, go back."""
    entries, latest = session.baselines.entries(), session.results.latest()
    entry = entries[-1]
    if (
        record.champion_version is None
        or entry.starts_at <= record.window_start
        or latest.window_end <= entry.starts_at
    ):
        return
    baseline = session.baselines.load(entry.baseline)[0]
    hold, delay = session.baselines.label_delays()
    end = entry.starts_at + _PROBATION * prospects.rounds_of(session, baseline).size
    if record.reviewed_until and (record.reviewed_until >= latest.window_end or record.reviewed_until >= end + delay):
        return
    span = Window(entry.starts_at, min(end, latest.window_end - hold))
    recent = prospects.read(session, baseline, span, also=unmasked(session.log))
    rows = recent.known(span, latest.window_end)
    rows = rows[outside(recent.arrivals.time[rows], faulty_spans(session))]
    if len(rows):
        table, target = recent.chunk.table.take(rows), baseline.target
        features, old = to_frame(table, session.log)[baseline.features], session.registry.load(record.champion_version)
        found = gain(serving.losses(old, features, table[target.label], target, recent.loss), recent.served[rows])
        if gate.harms(found):
            said = (
                f"{recent.loss} {found.second:.4g} live, where version {record.champion_version} would have had "
                f"{found.first:.4g}"
            )
            promotion.roll_back(session, f"rolled back: {said}, on {found.rows:,} rows")
            return
    session.retrains.mark_reviewed(record.window_start, latest.window_end)
