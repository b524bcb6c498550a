"""The publish step: copy to MLflow what it has not yet been sent."""

from driftloop.pipeline import places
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
            run = history.publish(session.tracking, monitor.name, monitor.window, windows, metrics)
            session.monitors.note(tracking_url=(page := places.mlflow_page()) and f"{page}/#/{run}")
            session.results.mark_published(starts)
            sent += len(windows)
        for record in (
            record for record in session.retrains.all() if not record.published and record.outcome != "requested"
        ):
            from driftloop.tracking import history

            history.publish_retrain(session.tracking, monitor.name, key(record), record)
            session.retrains.mark_published(record.window_start, record.outcome)
        _attach_reports(session)
    return sent


def _attach_reports(session: Session) -> None:
    told = session.notices.told()
    if new := [
        row.incident_id for row in session.responses.open_incidents() if f"report {row.incident_id}" not in told
    ]:
        from driftloop.pipeline.pages import monitor_page
        from driftloop.tracking import history

        report = monitor_page(session.database, session.monitor.name)
        for incident_id in new:
            history.attach(session.tracking, session.monitor.name, f"reports/{incident_id}.html", report)
            session.notices.record(f"report {incident_id}", "attached")
