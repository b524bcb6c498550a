"""The publish step: copy to MLflow what it has not yet been sent."""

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
    return sent
