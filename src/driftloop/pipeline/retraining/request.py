"""Turns a decision to retrain into a record with a plan, and into the request that triggers a DAG."""

import json
from dataclasses import dataclass
from datetime import datetime

from driftloop.core.data.windows import Window
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING
from driftloop.core.retraining import plan
from driftloop.errors import InputError, ServiceError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import lifecycle, samples
from driftloop.store.records import WindowRecord
from driftloop.store.retrains import RetrainRecord
from driftloop.store.store import Store


@dataclass(frozen=True)
class RetrainRequest:
    """What a retraining DAG is triggered with. It follows from the decision alone, so asking twice starts one run."""

    run_id: str
    conf: dict[str, object]


def create_retrain(context: RunContext, decided: WindowRecord) -> RetrainRecord:
    """Store the retrain that this window's decision asks for."""
    store, window_start = context.store, decided.window_start
    if not context.monitor.can_gate:
        return lifecycle.request_ungated(store, window_start, decided.decision_reason)
    training_plan = _make_plan(context, decided.window_end)
    if training_plan is None:
        reason = "too few labelled rows, outside data faults and bad releases, to train and test on"
        return lifecycle.fail_to_plan(store, window_start, reason)
    return lifecycle.request(store, window_start, training_plan, decided.decision_reason, _champion_if_known(context))


def request_for(context: RunContext, record: RetrainRecord) -> RetrainRequest:
    monitor, baseline = context.monitor, context.store.baselines.current()
    training_plan = json.loads(record.plan) if record.plan else None
    if training_plan:
        training_plan.pop("requested_at", None)  # it does not follow from the decision
    return RetrainRequest(
        run_id=f"driftloop__{monitor.name}__{record.window_start:%Y%m%dT%H%M}",
        conf={
            "monitor": monitor.name,
            "window_start": record.window_start.isoformat(),
            "model": monitor.registered.name,
            "features": baseline.features,
            "label": baseline.target.label,
            "plan": training_plan,
        },
    )


def record_trigger_failure(store: Store, window_start: datetime, dag_id: str) -> None:
    """Fail a retrain whose DAG could not be triggered, unless an earlier trigger has already taken it further."""
    reason = f"{dag_id} could not be triggered; check that it exists and is not paused"
    lifecycle.give_up_waiting(store, window_start, reason)


def prepare_trigger(store: Store, window_start: datetime, dag_id: str) -> None:
    """Before a retrain's DAG is first triggered: if an earlier attempt failed the retrain, wait for its model again."""
    record = store.retrains.require(window_start)
    if record.outcome != "failed":
        return
    if record != store.retrains.latest():
        raise InputError(
            f"a later retrain has taken the place of the one for {window_start}; clear this task in the newest run"
        )
    lifecycle.request_again(store, record, f"{dag_id} was triggered again")


def _champion_if_known(context: RunContext) -> str | None:
    """An outage of MLflow must not hold up a decision. The champion is then read at the gate."""
    try:
        return context.registry.champion()
    except ServiceError:
        return None


def _make_plan(context: RunContext, now: datetime) -> plan.Plan | None:
    """Choose the rows to train and test on from a sample of the recent rounds. None if there are too few."""
    store = context.store
    baseline, label_delays = store.baselines.current(), store.baselines.label_delays()
    rounds = samples.rounds_of(context.sources, baseline)
    start = rounds.at(now - label_delays.delay - plan.LOOKBACK_ROUNDS * rounds.size).start
    mature_until = now - label_delays.hold
    sample = samples.read(context.sources, baseline, Window(start, mature_until))
    changes = [
        incident.estimated_start for incident in store.incidents.all_open() if incident.kind in ANSWERED_BY_RETRAINING
    ]
    return plan.make_plan(
        sample,
        round_size=rounds.size,
        end=mature_until,
        as_of=now,
        change=max(changes, default=None),
        excluded=samples.faulty_spans(context) + samples.bad_release_spans(context),
    )
