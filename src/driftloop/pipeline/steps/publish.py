"""The publish step: copy to MLflow what it has not yet been sent."""

from driftloop.pipeline import environment
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining.promotion import key

_PAGE = 500


def publish(context: RunContext) -> int:
    """Returns how many windows were sent."""
    sent, monitor = 0, context.monitor
    with context.store.database.lock(f"publish {monitor.name}"):
        while windows := context.store.results.unpublished(_PAGE):
            from driftloop.tracking import metrics

            starts = [window.window_start for window in windows]
            headline = context.store.results.headline(starts, metrics.HEADLINE)
            run = metrics.publish(context.sources.tracking, monitor.name, monitor.window, windows, headline)
            context.store.monitors.note(tracking_url=(page := environment.mlflow_page()) and f"{page}/#/{run}")
            context.store.results.mark_published(starts)
            sent += len(windows)
        for record in (
            record for record in context.store.retrains.all() if not record.published and record.outcome != "requested"
        ):
            from driftloop.tracking import metrics

            metrics.publish_retrain(context.sources.tracking, monitor.name, key(record), record)
            context.store.retrains.mark_published(record.window_start, record.outcome)
        _attach_reports(context)
    return sent


def _attach_reports(context: RunContext) -> None:
    told = context.store.notices.told()
    if new := [
        row.incident_id for row in context.store.incidents.open_incidents() if f"report {row.incident_id}" not in told
    ]:
        from driftloop.report.pages import monitor_page
        from driftloop.tracking import metrics

        report = monitor_page(context.store.database, context.monitor.name)
        for incident_id in new:
            metrics.attach(context.sources.tracking, context.monitor.name, f"reports/{incident_id}.html", report)
            context.store.notices.record(f"report {incident_id}", "attached")
