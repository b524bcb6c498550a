"""What the DAGs do, in one process."""

import logging
from contextlib import ExitStack
from datetime import UTC, datetime

from driftloop.errors import NotReadyError
from driftloop.pipeline.announce import announce
from driftloop.pipeline.decide import decide
from driftloop.pipeline.evaluate import evaluate
from driftloop.pipeline.profile import profile
from driftloop.pipeline.publish import publish
from driftloop.pipeline.review import review
from driftloop.pipeline.session import Session
from driftloop.pipeline.sidecar import Sidecar
from driftloop.pipeline.validate import validate

logger = logging.getLogger(__name__)
_MANY_WINDOWS = 40


def run(session: Session, until: datetime | None = None, restate_from: datetime | None = None) -> None:
    """A failure of MLflow, a trainer or a notification stops nothing else, and is raised at the end."""
    # Each callback runs whatever became of the others, last added first.
    with ExitStack() as steps:
        sidecar = steps.enter_context(Sidecar(session)) if _far_behind(session, until) else None
        try:
            profile(session, until, restate_from)
        except NotReadyError as waiting:
            logger.warning("%s: %s", session.monitor.name, waiting)
            return
        steps.callback(tell, session, None, sidecar)
        steps.callback(_judge, session, sidecar)
        review(session)


def _far_behind(session: Session, until: datetime | None) -> bool:
    monitor = session.monitor
    done = session.measurements.end() or (monitor.period.end if monitor.period else None)
    clock = monitor.calendar.utc(until) if until else datetime.now(UTC)
    return done is not None and clock - done > _MANY_WINDOWS * monitor.window


def _judge(session: Session, sidecar: Sidecar | None) -> None:
    if sidecar:
        sidecar.attempt("validate")
    validate(session)
    evaluate(session)
    retrain(session)


def tell(session: Session, link: str | None = None, sidecar: Sidecar | None = None) -> None:
    """MLflow and people; an outage of one does not keep the news from the other."""
    try:
        announce(session, link)
    finally:
        if sidecar:
            sidecar.attempt("publish")
        publish(session)


def retrain(session: Session) -> None:
    """Train for the newest decision, or for a request that a crash left unanswered."""
    settings = session.monitor.retrain
    if settings and settings.dag_id and (latest := session.results.latest()) and latest.action == "retrain":
        logger.warning(
            "%s: only Airflow can trigger %s, so this decision is advice", session.monitor.name, settings.dag_id
        )
    elif settings and settings.trainer:
        decide(session)
        for record in (record for record in session.retrains.all() if record.outcome == "requested"):
            from driftloop.pipeline.challenge import challenge

            challenge(session, record.window_start)
