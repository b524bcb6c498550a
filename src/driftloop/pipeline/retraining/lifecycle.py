"""The states of a retrain, and the only code that moves one between them.

    requested -> awaiting_approval -> promoting -> promoted -> rolling_back -> rolled_back
        |                |
        |                +-> declined
        +-> rejected
        +-> failed

`promoting` and `rolling_back` store the intent to move the registry's alias before it is moved, so whoever comes
after a crash can finish the job.
"""

import json
from datetime import UTC, datetime
from typing import NamedTuple, Unpack

import msgspec

from driftloop.core.data.results import finite_or_none
from driftloop.core.retraining.feedback import Outcome, RetrainMeasures
from driftloop.core.retraining.gate import GateResult
from driftloop.core.retraining.plan import Plan
from driftloop.core.tasks.registry import Loss
from driftloop.errors import DriftloopError
from driftloop.store.retrains import RetrainDetails, RetrainRecord
from driftloop.store.store import Store

# From each state, the states that may come next. None stands for a window that has no retrain yet.
TRANSITIONS: dict[Outcome | None, set[Outcome]] = {
    # A retrain begins as failed if there are too few rows to plan with.
    None: {"requested", "triggered", "failed"},
    # A model is awaited, from the trainer or from the user's own DAG.
    "requested": {"awaiting_approval", "rejected", "failed"},
    # The user's own DAG is triggered and nothing is gated. Only the trigger itself can fail.
    "triggered": {"failed"},
    # Training may be retried, or may end after the request has timed out.
    "failed": {"awaiting_approval", "rejected", "failed"},
    "awaiting_approval": {"promoting", "declined"},
    "promoting": {"promoted"},
    "promoted": {"rolling_back"},
    # A rollback that was interrupted may be asked for again.
    "rolling_back": {"rolling_back", "rolled_back"},
    "rejected": set(),
    "declined": set(),
    "rolled_back": set(),
}


class IllegalTransitionError(DriftloopError):
    """A retrain was asked to make a move that `TRANSITIONS` does not allow."""


class Assessment(NamedTuple):
    """What putting a challenger to the gate showed."""

    gate: GateResult
    loss: Loss
    measures: RetrainMeasures


def request(store: Store, window_start: datetime, plan: Plan, reason: str) -> RetrainRecord:
    """Begin a retrain whose challenger will be put to the gate."""
    return _begin(store, window_start, "requested", reason, plan=msgspec.json.encode(plan).decode())


def request_ungated(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """Begin a retrain that only triggers the user's own DAG."""
    return _begin(store, window_start, "triggered", reason)


def fail_to_plan(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """Record that a decision asked for a retrain, and no plan could be made for it."""
    return _begin(store, window_start, "failed", reason)


def fail(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """End a retrain that got no challenger. It no longer keeps a later window from asking for another."""
    return _move(store, window_start, "failed", reason=reason)


def fail_challenger(
    store: Store, window_start: datetime, reason: str, *, champion: str | None, challenger: str
) -> RetrainRecord:
    """End a retrain whose challenger is registered but could not be run."""
    return _move(store, window_start, "failed", reason=reason, champion_version=champion, challenger_version=challenger)


def record_assessment(
    store: Store, window_start: datetime, assessment: Assessment, *, champion: str | None, challenger: str
) -> RetrainRecord:
    """Record the gate's result. A challenger that passed awaits approval, and any other is rejected."""
    gate = assessment.gate
    return _move(
        store,
        window_start,
        "awaiting_approval" if gate.passed else "rejected",
        reason=gate.reason,
        metric=assessment.loss,
        champion_version=champion,
        challenger_version=challenger,
        champion_score=finite_or_none(gate.overall.first),
        challenger_score=finite_or_none(gate.overall.second),
        measures=json.dumps(assessment.measures.as_dict()),
    )


def decline(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """Keep the champion, although the challenger passed the gate."""
    return _move(store, window_start, "declined", reason=reason)


def begin_promotion(store: Store, window_start: datetime, champion: str | None) -> RetrainRecord:
    """Store the intent to promote. `champion` is the version that a rollback would return to."""
    return _move(store, window_start, "promoting", champion_version=champion)


def finish_promotion(
    store: Store, window_start: datetime, *, effective_at: datetime, newest_window: datetime
) -> RetrainRecord:
    """Record that the alias points to the challenger."""
    return _move(store, window_start, "promoted", effective_at=effective_at, settled_window=newest_window)


def begin_rollback(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """Store the intent to roll back."""
    return _move(store, window_start, "rolling_back", reason=reason)


def finish_rollback(store: Store, window_start: datetime, *, effective_at: datetime) -> RetrainRecord:
    """Record that the alias points to the old champion again."""
    return _move(store, window_start, "rolled_back", effective_at=effective_at)


def _begin(
    store: Store, window_start: datetime, outcome: Outcome, reason: str, plan: str | None = None
) -> RetrainRecord:
    return _move(store, window_start, outcome, reason=reason, plan=plan, requested_at=datetime.now(UTC))


def _move(store: Store, window_start: datetime, outcome: Outcome, **details: Unpack[RetrainDetails]) -> RetrainRecord:
    """Write a retrain's new state if `TRANSITIONS` allows it, and return the record as it then stands."""
    before = store.retrains.get(window_start)
    current = before.outcome if before else None
    if outcome not in TRANSITIONS[current]:
        raise IllegalTransitionError(
            f"the retrain for {window_start} cannot become {outcome}, since it is {current or 'not requested'}; "
            "`driftloop export MONITOR retrains` shows how each one stands"
        )
    store.retrains.write_outcome(window_start, outcome, **details)
    after = store.retrains.get(window_start)
    assert after is not None
    return after
