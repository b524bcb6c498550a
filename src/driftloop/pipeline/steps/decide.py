"""The decide step: read the newest decision, and if it is to retrain, make the one request for it."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from driftloop.core.data.settings import Action
from driftloop.core.data.windows import EPOCH, Window
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING
from driftloop.core.retraining import plan
from driftloop.core.retraining.feedback import IN_FLIGHT
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import samples


@dataclass(frozen=True)
class Request:
    """Both follow from the decision alone, so asking twice starts one run."""

    run_id: str
    conf: dict[str, Any]
    window_start: datetime


def request_for(context: RunContext, record: Any) -> Request:
    monitor, start = context.monitor, record.window_start
    baseline = context.store.baselines.current()
    conf = {
        "monitor": monitor.name,
        "window_start": start.isoformat(),
        "model": monitor.registered.name,
        "features": baseline.features,
        "label": baseline.target.label,
        "plan": json.loads(record.plan or "null"),
    }
    return Request(f"driftloop__{monitor.name}__{start:%Y%m%dT%H%M}", conf, start)


def decide(context: RunContext) -> tuple[Action, Request | None]:
    """Only the newest window may act. Earlier decisions stand in the record."""
    retrain = context.monitor.retrain
    with context.lock():
        latest = context.store.results.latest()
        if latest is None:
            return "wait", None
        if latest.action != "retrain" or retrain is None:
            return latest.action, None
        if context.store.retrains.get(latest.window_start) is None:
            if any(record.outcome in IN_FLIGHT for record in context.store.retrains.all()):
                return "wait", None
            _request(context, latest)
        record = context.store.retrains.get(latest.window_start)
        unplanned = context.monitor.can_gate and record.plan is None
        return ("wait", None) if unplanned else ("retrain", request_for(context, record))


def _request(context: RunContext, latest: Any) -> None:
    start = latest.window_start
    if not context.monitor.can_gate:
        context.store.retrains.request(start, "triggered", None, latest.reason)
    elif found := _plan(context, latest.window_end):
        context.store.retrains.request(start, "requested", found, latest.reason)
    else:
        context.store.retrains.request(
            start, "failed", None, "too few labelled rows, outside data faults, to train and test on"
        )


def faulty_spans(context: RunContext) -> list[Window]:
    """Rows to leave out. An accepted fault is the new normal, so then it is what came before that does not fit."""
    spans = []
    for row in (row for row in context.store.views.rows("incidents") if row["action"] == "fix_data"):
        if row["accepted_at"]:
            spans.append(Window(EPOCH, row["estimated_start"]))
        else:
            spans.append(Window(row["estimated_start"], context.monitor.calendar.at(row["last_off_window"]).end))
    return spans


def _plan(context: RunContext, now: datetime) -> plan.Plan | None:
    baseline, (hold, delay) = context.store.baselines.current(), context.store.baselines.label_delays()
    rounds = samples.rounds_of(context.sources, baseline)
    recent = samples.read(
        context.sources, baseline, Window(rounds.at(now - delay - plan.LONGEST * rounds.size).start, now - hold)
    )
    changes = [
        row.estimated_start for row in context.store.incidents.open_incidents() if row.kind in ANSWERED_BY_RETRAINING
    ]
    return plan.make(recent, rounds.size, now - hold, now, max(changes, default=None), faulty_spans(context))
