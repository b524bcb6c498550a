"""The publish step: copy to MLflow what it has not yet been sent."""

from driftloop.pipeline.promotion import key
from driftloop.pipeline.session import Session

_PAGE = 500


def publish(session: Session) -> int:
    """Returns how many windows were sent."""
    sent, monitor = 0, session.monitor
    with session.database.lock(f"publish {monitor.name}"):
        while windows := session.results.unpublished(_PAGE):
            from driftloop.tracking import history

            starts = [window.window_start for window in windows]
            metrics = session.results.headline(starts, history.HEADLINE)
            history.publish(session.tracking, monitor.name, monitor.window, windows, metrics)
            session.results.mark_published(starts)
            sent += len(windows)
        for record in (
            record for record in session.retrains.all() if not record.published and record.outcome != "requested"
        ):
            from driftloop.tracking import history

            history.publish_retrain(session.tracking, monitor.name, key(record), record)
            session.retrains.mark_published(record.window_start, record.outcome)
    return sent
