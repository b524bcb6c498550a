"""What the DAGs do, in one process."""

import logging
from contextlib import ExitStack
from datetime import datetime

from driftloop.errors import NotReadyError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.steps.decide import decide
from driftloop.pipeline.steps.evaluate import evaluate
from driftloop.pipeline.steps.notify import notify
from driftloop.pipeline.steps.profile import profile
from driftloop.pipeline.steps.publish import publish
from driftloop.pipeline.steps.review import review
from driftloop.pipeline.steps.validate import validate

logger = logging.getLogger(__name__)


def run(context: RunContext, until: datetime | None = None, restate_from: datetime | None = None) -> None:
    """A failure of MLflow, a trainer or a notification stops nothing else, and is raised at the end."""
    # Each callback runs whatever became of the others, last added first.
    with ExitStack() as steps:
        try:
            profile(context, until, restate_from)
        except NotReadyError as waiting:
            logger.warning("%s: %s", context.monitor.name, waiting)
            return
        steps.callback(tell, context)
        steps.callback(_judge, context)
        review(context)


def _judge(context: RunContext) -> None:
    validate(context)
    evaluate(context)
    retrain(context)


def tell(context: RunContext, link: str | None = None) -> None:
    """MLflow and people; an outage of one does not keep the news from the other."""
    try:
        notify(context, link)
    finally:
        publish(context)


def retrain(context: RunContext) -> None:
    """Train for the newest decision, or for a request that a crash left unanswered."""
    settings = context.monitor.retrain
    if settings and settings.dag_id and (latest := context.store.results.latest()) and latest.action == "retrain":
        logger.warning(
            "%s: only Airflow can trigger %s, so this decision is advice", context.monitor.name, settings.dag_id
        )
    elif settings and settings.trainer:
        decide(context)
        for record in (record for record in context.store.retrains.all() if record.outcome == "requested"):
            from driftloop.pipeline.retraining.challenger import challenge

            challenge(context, record.window_start)
