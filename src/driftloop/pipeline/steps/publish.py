"""The publish step: notify people, and copy to MLflow what it has not been sent yet.

`driftloop.tracking` loads MLflow and `driftloop.report` loads Jinja, so each is imported only once there is
something to send.
"""

from typing import TYPE_CHECKING

from driftloop.pipeline import environment
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.registry import MLflowConnection
from driftloop.pipeline.steps.notify import notify

if TYPE_CHECKING:
    from driftloop.tracking.history import History

# A restatement that spans two batches is compared with MLflow twice. Larger batches take more memory.
_WINDOWS_PER_BATCH = 2500


def publish(context: RunContext, page_url: str | None = None) -> None:
    """Send the news to people and to MLflow. An outage of one does not keep it from the other.

    `page_url` is the address of the monitor's page, for messages to link to.
    """
    try:
        notify(context, page_url)
    finally:
        if context.mlflow is not None:
            with context.store.database.lock(f"publish {context.monitor.name}"):
                _send_retrains(context, context.mlflow)
                _send_windows(context, context.mlflow)
                _send_incidents(context, context.mlflow)
                _attach_reports(context, context.mlflow)


def _send_windows(context: RunContext, mlflow: MLflowConnection) -> None:
    """Send the headline metrics and the decision of each window that is new or restated."""
    store = context.store
    while windows := store.results.unpublished(_WINDOWS_PER_BATCH):
        from driftloop.tracking import metrics

        points = metrics.headline_points(store.results, windows)
        run_path = _history(context, mlflow).publish(windows)
        mlflow_page = environment.mlflow_page()
        store.monitors.save_tracking_url(f"{mlflow_page}/#/{run_path}" if mlflow_page else None)
        # Another run may have restated them meanwhile. Then they are sent again.
        same_windows = store.results.unpublished(len(windows)) == windows
        if same_windows and metrics.headline_points(store.results, windows) == points:
            store.results.mark_published([window.window_start for window in windows])


def _history(context: RunContext, mlflow: MLflowConnection) -> "History":
    from driftloop.tracking.history import History

    return History(mlflow.tracking, context.store, context.monitor.name, context.monitor.window)


def _send_incidents(context: RunContext, mlflow: MLflowConnection) -> None:
    """Tag the monitor's run with each incident that is new, or whose severity, kind or resolution has changed."""
    store = context.store
    tagged = {subject: sent.state for subject, sent in store.sent_messages.sent_to("tag").items()}
    changed = [incident for incident in store.incidents.all() if tagged.get(incident.incident_id) != incident.standing]
    if not changed:
        return
    _history(context, mlflow).tag_incidents(changed)
    for incident in changed:
        store.sent_messages.mark_sent("tag", incident.incident_id, incident.standing)


def _send_retrains(context: RunContext, mlflow: MLflowConnection) -> None:
    """Send each retrain whose outcome has changed."""
    for record in context.store.retrains.all():
        if record.published:
            continue
        from driftloop.tracking import metrics

        metrics.publish_retrain(mlflow.tracking, context.monitor.name, record.key, record)
        context.store.retrains.mark_published(record.window_start, record.outcome)


def _attach_reports(context: RunContext, mlflow: MLflowConnection) -> None:
    """Attach the monitor's report to its MLflow run, once for each open incident that pages."""
    name, store = context.monitor.name, context.store
    already_sent = store.sent_messages.sent_to("report")
    open_ids = [incident.incident_id for incident in store.incidents.all_open() if incident.pages]
    without_report = [incident_id for incident_id in open_ids if incident_id not in already_sent]
    if not without_report:
        return
    from driftloop.report.pages import monitor_page

    report = monitor_page(store.database, name)
    for incident_id in without_report:
        _history(context, mlflow).attach_report(incident_id, report)
        store.sent_messages.mark_sent("report", incident_id, "attached")
