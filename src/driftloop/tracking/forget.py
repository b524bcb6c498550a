"""Takes a monitor's results, or one column's values, out of MLflow. Models and their versions are never touched."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from driftloop.tracking.client import RUN_KEY_TAG, Tracking, mlflow

_SENTENCE_TAGS = ("incident.", "decision.", "reason")
_REPORTS = "reports"


def delete_monitoring_runs(tracking: Tracking, monitor: str) -> list[str]:
    """Empty and delete them. Returns what MLflow still holds, in sentences."""
    leftovers = []
    with tracking.as_service_errors():
        for run in _runs(tracking, monitor):
            if not run.data.tags[RUN_KEY_TAG].startswith("monitoring"):
                continue  # a retrain's run holds its model
            with _editable(tracking, run):
                for name in _sentence_tags(run):
                    tracking.client.delete_tag(run.info.run_id, name)
                leftovers += _delete_reports(tracking, run)
            if run.info.lifecycle_stage != "deleted":
                tracking.client.delete_run(run.info.run_id)
                leftovers.append("MLflow keeps the metrics of a deleted run until you run `mlflow gc`.")
    return list(dict.fromkeys(leftovers))


def erase_from_runs(tracking: Tracking, monitor: str, erase: Callable[[str], str]) -> list[str]:
    """Rewrite the runs' sentences, and delete their reports. Returns what MLflow still holds, in sentences."""
    leftovers = []
    with tracking.as_service_errors():
        for run in _runs(tracking, monitor):
            with _editable(tracking, run):
                for name, sentence in _sentence_tags(run).items():
                    if (erased := erase(sentence)) != sentence:
                        tracking.client.set_tag(run.info.run_id, name, erased)
                leftovers += _delete_reports(tracking, run)
    return leftovers


def _runs(tracking: Tracking, monitor: str) -> list[mlflow.entities.Run]:
    """All the runs that Driftloop made for the monitor. Deleted ones keep their tags and reports, so they count."""
    client = tracking.client
    experiment = client.get_experiment_by_name(f"driftloop.{monitor}")
    if experiment is None:
        return []
    if experiment.lifecycle_stage == "deleted":  # its runs cannot be changed; a monitor's next run restores it too
        client.restore_experiment(experiment.experiment_id)
    runs, token = [], None
    while True:
        page = client.search_runs(
            [experiment.experiment_id], run_view_type=mlflow.entities.ViewType.ALL, page_token=token
        )
        runs += [run for run in page if RUN_KEY_TAG in run.data.tags]
        if not (token := page.token):
            return runs


def _sentence_tags(run: mlflow.entities.Run) -> dict[str, str]:
    return {name: value for name, value in run.data.tags.items() if name.startswith(_SENTENCE_TAGS)}


@contextmanager
def _editable(tracking: Tracking, run: mlflow.entities.Run) -> Iterator[None]:
    """MLflow refuses any change to a deleted run."""
    is_deleted = run.info.lifecycle_stage == "deleted"
    if is_deleted:
        tracking.client.restore_run(run.info.run_id)
    try:
        yield
    finally:
        if is_deleted:
            tracking.client.delete_run(run.info.run_id)


def _delete_reports(tracking: Tracking, run: mlflow.entities.Run) -> list[str]:
    try:
        with tracking.as_global_address():
            artifacts = get_artifact_repository(run.info.artifact_uri)
            if artifacts.list_artifacts(_REPORTS):
                artifacts.delete_artifacts(_REPORTS)
    except Exception:  # each kind of artifact store has errors of its own, and some cannot delete at all
        return [f"MLflow did not let {run.info.artifact_uri}/{_REPORTS} be deleted; delete that folder yourself."]
    return []
