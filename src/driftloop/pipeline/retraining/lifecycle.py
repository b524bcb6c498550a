"""The states of a retrain, and the only code that moves one between them.

    requested -> awaiting_approval -> promoting -> promoted -> rolling_back -> rolled_back
        |                |                |
        |                +----------------+-> declined, or failed if the challenger is deleted
        +-> rejected
        +-> failed

`promoting` and `rolling_back` store the intent to move the registry's alias before it is moved, so whoever comes
after a crash can finish the job.
"""

import json
from collections.abc import Collection
from dataclasses import replace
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
    # Training or the trigger may be retried, and training may end after the request has timed out.
    "failed": {"requested", "triggered", "awaiting_approval", "rejected", "failed"},
    "awaiting_approval": {"promoting", "declined", "failed"},
    "promoting": {"promoted", "declined", "failed"},
    # Probation may add a note to the reason.
    "promoted": {"promoted", "rolling_back"},
    # A rollback is given up if the old version is deleted, or if someone moves the alias first.
    "rolling_back": {"rolled_back", "promoted"},
    "rejected": set(),
    "declined": set(),
    "rolled_back": set(),
}

_AWAITING_MODEL: tuple[Outcome, ...] = ("requested", "triggered")
PROBATION_NOTE = "; probation: "  # in a reason, what follows this is the note


class IllegalTransitionError(DriftloopError):
    """A retrain was asked to make a move that `TRANSITIONS` does not allow."""


class Assessment(NamedTuple):
    """What putting a challenger to the gate showed."""

    gate: GateResult
    loss: Loss
    measures: RetrainMeasures


def request(
    store: Store, window_start: datetime, plan: Plan, reason: str, champion: str | None = None
) -> RetrainRecord:
    """Begin a retrain whose challenger will be put to the gate. It may replace only `champion`, if that is known."""
    now = datetime.now(UTC)
    stored_plan = msgspec.json.encode(replace(plan, requested_at=now)).decode()
    return _move(
        store, window_start, "requested", reason=reason, plan=stored_plan, requested_at=now, champion_version=champion
    )


def request_ungated(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """Begin a retrain that only triggers the user's own DAG."""
    return _begin(store, window_start, "triggered", reason)


def fail_to_plan(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """Record that a decision asked for a retrain, and no plan could be made for it."""
    return _begin(store, window_start, "failed", reason)


def request_again(store: Store, record: RetrainRecord, reason: str) -> RetrainRecord:
    """Wait anew for the model of a retrain that has failed."""
    if record.plan is None:
        return request_ungated(store, record.window_start, reason)
    return request(store, record.window_start, record.training_plan(), reason, record.champion_version)


def give_up_waiting(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """End a retrain that got no challenger, unless one has just come. It no longer holds up another."""
    return _move(store, window_start, "failed", only_from=_AWAITING_MODEL, reason=reason)


def fail(store: Store, window_start: datetime, reason: str, *, challenger: str | None = None) -> RetrainRecord:
    """End a retrain whose trainer or model failed. `challenger` is the model's version, if it was registered."""
    details: RetrainDetails = {"reason": reason}
    if challenger is not None:
        details["challenger_version"] = challenger
    return _move(store, window_start, "failed", only_from=(*_AWAITING_MODEL, "failed"), **details)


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


def answer(store: Store, window_start: datetime, *, approved: bool, decline_reason: str = "") -> RetrainRecord:
    """Store the intent to promote, or decline the challenger. Only the first answer changes anything."""
    if approved:
        return _move(store, window_start, "promoting", only_from=["awaiting_approval"])
    reason = f"{decline_reason}; {store.retrains.require(window_start).reason}"
    return _move(store, window_start, "declined", only_from=["awaiting_approval"], reason=reason)


def decline(store: Store, window_start: datetime, why: str) -> RetrainRecord:
    """Keep the champion, although the challenger passed the gate and may have been approved."""
    return _move(store, window_start, "declined", reason=f"{why}; {store.retrains.require(window_start).reason}")


def fail_promotion(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """End a retrain whose challenger passed the gate, and cannot be promoted."""
    return _move(store, window_start, "failed", reason=reason)


def finish_promotion(
    store: Store, window_start: datetime, *, effective_at: datetime, newest_window: datetime
) -> RetrainRecord:
    """Record that the alias points to the challenger."""
    return _move(store, window_start, "promoted", effective_at=effective_at, settled_window=newest_window)


def note_on_probation(store: Store, window_start: datetime, note: str | None) -> None:
    """Add to a promotion's reason why its probation cannot be held, in place of any earlier note."""
    before = store.retrains.require(window_start).reason
    reason = before.partition(PROBATION_NOTE)[0] + (f"{PROBATION_NOTE}{note}" if note else "")
    if reason != before:
        _move(store, window_start, "promoted", only_from=["promoted"], reason=reason)


def begin_rollback(store: Store, window_start: datetime, reason: str) -> RetrainRecord:
    """Store the intent to roll back."""
    return _move(store, window_start, "rolling_back", reason=reason)


def give_up_rollback(store: Store, window_start: datetime, obstacle: str) -> RetrainRecord:
    """Record that the alias was not moved back after all."""
    return _move(store, window_start, "promoted", reason=f"a rollback was given up, since {obstacle}")


def finish_rollback(store: Store, window_start: datetime, *, effective_at: datetime) -> RetrainRecord:
    """Record that the alias points to the old champion again."""
    return _move(store, window_start, "rolled_back", effective_at=effective_at)


def _begin(store: Store, window_start: datetime, outcome: Outcome, reason: str) -> RetrainRecord:
    return _move(store, window_start, outcome, reason=reason, plan=None, requested_at=datetime.now(UTC))


def _move(
    store: Store,
    window_start: datetime,
    outcome: Outcome,
    *,
    only_from: Collection[Outcome] | None = None,
    **details: Unpack[RetrainDetails],
) -> RetrainRecord:
    """Write a retrain's new state if `TRANSITIONS` allows it, and return the record as it then stands.

    With `only_from`, a retrain that another process has meanwhile moved to some other state is left as it is.
    """
    with store.database.lock(f"retrain state {store.retrains.monitor}"):
        before = store.retrains.get(window_start)
        if before and only_from is not None and before.outcome not in only_from:
            return before
        current = before.outcome if before else None
        if outcome not in TRANSITIONS[current]:
            raise IllegalTransitionError(
                f"the retrain for {window_start} cannot become {outcome}, since it is {current or 'not requested'}; "
                "`driftloop export MONITOR retrains` shows how each one stands"
            )
        store.retrains.write_outcome(window_start, outcome, **details)
        return store.retrains.require(window_start)
