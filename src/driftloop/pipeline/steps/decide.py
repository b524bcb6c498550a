"""The decide step: read the newest decision and, if it is to retrain, make the one request for it."""

import logging
from typing import NamedTuple

from driftloop.core.data.settings import Action
from driftloop.core.retraining.feedback import IN_FLIGHT
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import in_flight
from driftloop.pipeline.retraining.request import RetrainRequest, create_retrain, request_for

logger = logging.getLogger(__name__)


class NextAction(NamedTuple):
    """The branch that the DAG takes, and the request that goes with a retrain."""

    action: Action
    request: RetrainRequest | None = None


def decide(context: RunContext, *, can_trigger_dags: bool = True) -> NextAction:
    """Act on the newest window's decision. Earlier windows' decisions are only a record. A repeat changes nothing."""
    monitor, store = context.monitor, context.store
    if not monitor.can_gate:
        in_flight.carry_on(context)  # those from before an edit; such a monitor has no review step
    with context.lock():
        latest = store.results.latest()
        if latest is None:
            return NextAction("wait")
        if latest.action != "retrain" or monitor.retrain is None:
            return NextAction(latest.action)
        if monitor.retrain.dag_id and not can_trigger_dags:
            logger.warning(
                "%s: only Airflow can trigger %s, so this decision is advice", monitor.name, monitor.retrain.dag_id
            )
            return NextAction("retrain")

        record = store.retrains.get(latest.window_start)
        if record is None:
            if any(other.outcome in IN_FLIGHT for other in store.retrains.all()):
                return NextAction("wait")
            record = create_retrain(context, latest)
        if monitor.can_gate and record.plan is None:
            return NextAction("wait")  # there were too few rows to plan with
        return NextAction("retrain", request_for(context, record))
