"""The decide step: read the newest decision, and if it is to retrain, make the one request for it."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from driftloop.core.diagnosis.incident import ANSWERED_BY_RETRAINING
from driftloop.core.retraining import plan
from driftloop.core.retraining.history import IN_FLIGHT
from driftloop.core.settings import Action
from driftloop.core.windows import EPOCH, Window
from driftloop.pipeline import prospects
from driftloop.pipeline.session import Session


@dataclass(frozen=True)
class Request:
    """Both follow from the decision alone, so asking twice starts one run."""

    run_id: str
    conf: dict[str, Any]
    window_start: datetime


def request_for(session: Session, record: Any) -> Request:
    monitor, start = session.monitor, record.window_start
    baseline = session.baselines.current()
    conf = {
        "monitor": monitor.name,
        "window_start": start.isoformat(),
        "model": monitor.registered.name,
        "features": baseline.features,
        "label": baseline.target.label,
        "plan": json.loads(record.plan or "null"),
    }
    return Request(f"driftloop__{monitor.name}__{start:%Y%m%dT%H%M}", conf, start)


def decide(session: Session) -> tuple[Action, Request | None]:
    """Only the newest window may act. Earlier decisions stand in the record."""
    retrain = session.monitor.retrain
    with session.alone():
        latest = session.results.latest()
        if latest is None:
            return "wait", None
        if latest.action != "retrain" or retrain is None:
            return latest.action, None
        if session.retrains.get(latest.window_start) is None:
            if any(record.outcome in IN_FLIGHT for record in session.retrains.all()):
                return "wait", None
            _request(session, latest)
        record = session.retrains.get(latest.window_start)
        unplanned = session.monitor.can_gate and record.plan is None
        return ("wait", None) if unplanned else ("retrain", request_for(session, record))


def _request(session: Session, latest: Any) -> None:
    start = latest.window_start
    if not session.monitor.can_gate:
        session.retrains.request(start, "triggered", None, latest.reason)
    elif found := _plan(session, latest.window_end):
        session.retrains.request(start, "requested", found, latest.reason)
    else:
        session.retrains.request(
            start, "failed", None, "too few labelled rows, outside data faults, to train and test on"
        )


def faulty_spans(session: Session) -> list[Window]:
    """Rows to leave out. An accepted fault is the new normal, so then it is what came before that does not fit."""
    spans = []
    for row in (row for row in session.views.rows("incidents") if row["action"] == "fix_data"):
        if row["accepted_at"]:
            spans.append(Window(EPOCH, row["estimated_start"]))
        else:
            spans.append(Window(row["estimated_start"], session.monitor.calendar.at(row["last_off_window"]).end))
    return spans


def _plan(session: Session, now: datetime) -> plan.Plan | None:
    baseline, (hold, delay) = session.baselines.current(), session.baselines.label_delays()
    rounds = prospects.rounds_of(session, baseline)
    recent = prospects.read(
        session, baseline, Window(rounds.at(now - delay - plan.LONGEST * rounds.size).start, now - hold)
    )
    changes = [row.estimated_start for row in session.responses.open_incidents() if row.kind in ANSWERED_BY_RETRAINING]
    return plan.make(recent, rounds.size, now - hold, now, max(changes, default=None), faulty_spans(session))
