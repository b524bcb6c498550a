"""An MLflow run whose points can be corrected.

MLflow only ever adds points to a run. So to change or remove one, a corrected copy of the run is made, and the run is
tagged as replaced and then deleted. That tag is the commit: of the runs with one key, the real one is the oldest
without it. Any newer one is a copy that a crash left unfinished.
"""

import io
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from driftloop.tracking.client import RUN_KEY_TAG, Tracking, mlflow

_REPLACED_BY_TAG = "driftloop.replaced_by"
# These keep within MLflow's limits.
_METRICS_PER_BATCH = 1000
_TAGS_PER_BATCH = 100
_MAX_TAG_LENGTH = 5000
# Purging has to load MLflow's command line, which takes a second, so it waits for this many replaced runs.
_RUNS_PER_PURGE = 10


class Point(NamedTuple):
    """One value of one metric, with the fields of MLflow's own."""

    key: str
    value: float
    timestamp: int  # in milliseconds
    step: int


class Run:
    """One of a monitor's runs. Only the holder of the monitor's publish lock may use it."""

    def __init__(self, tracking: Tracking, run: mlflow.entities.Run) -> None:
        self._tracking = tracking
        self._client = tracking.client
        self._info = run.info
        self._metric_keys = list(run.data.metrics)
        self.tags: dict[str, str] = dict(run.data.tags)

    @classmethod
    def open(cls, tracking: Tracking, monitor: str, key: str) -> Self:
        """The run with this key, which is created if there is none."""
        runs = tracking.find_runs(monitor, key)
        if not runs:
            return cls(tracking, tracking.client.get_run(tracking.find_or_create_run(monitor, key).run_id))
        current = next((run for run in runs if _REPLACED_BY_TAG not in run.data.tags), runs[-1])
        real = cls(tracking, current)
        for other in runs:
            if other is not current:
                cls(tracking, other).delete(replaced_by=real)
        return real

    @property
    def path(self) -> str:
        """Where it is in MLflow's pages."""
        return f"experiments/{self._info.experiment_id}/runs/{self._info.run_id}"

    def points(self) -> set[Point]:
        """The points of the metrics that it had when it was opened."""
        return {
            Point(key, metric.value, metric.timestamp, metric.step)
            for key in self._metric_keys
            for metric in self._client.get_metric_history(self._info.run_id, key)
        }

    def add_points(self, points: Iterable[Point]) -> None:
        log_points(self._tracking, self._info.run_id, points)

    def set_tags(self, tags: Mapping[str, str]) -> None:
        set_tags(self._tracking, self._info.run_id, dict(tags.items() - self.tags.items()))
        self.tags.update(tags)

    def delete_tags(self, names: Iterable[str]) -> None:
        for name in names:
            self._client.delete_tag(self._info.run_id, name)
            del self.tags[name]

    def attach(self, path: str, text: str) -> None:
        with self._tracking.as_global_address():
            self._client.log_text(self._info.run_id, text, path)

    def copy_artifacts(self, destinations: Mapping[str, "Run"], default: "Run") -> None:
        """Copy each artifact to the run that is given for its path, or else to the default."""
        with self._tracking.as_global_address(), tempfile.TemporaryDirectory() as folder:
            if not self._client.list_artifacts(self._info.run_id):
                return
            root = Path(self._client.download_artifacts(self._info.run_id, "", folder))
            for file in filter(Path.is_file, root.rglob("*")):
                path = file.relative_to(root).as_posix()
                destination = destinations.get(path, default)
                self._client.log_artifact(destination._info.run_id, str(file), path.rpartition("/")[0] or None)

    def finish(self) -> None:
        if self._info.status != "FINISHED":
            self._client.set_terminated(self._info.run_id)

    def begin_copy(self, without_tags: Collection[str]) -> "Run":
        """A run with this one's name and tags, and no points. It takes this one's place once this one is deleted."""
        created = self._client.create_run(
            self._info.experiment_id,
            start_time=self._info.start_time + 1,  # so that it is the newer, whatever this machine's clock says
            tags={RUN_KEY_TAG: self.tags[RUN_KEY_TAG]},
            run_name=self._info.run_name,
        )
        copy = Run(self._tracking, created)
        copy.set_tags({name: text for name, text in self.tags.items() if name not in {*without_tags, _REPLACED_BY_TAG}})
        return copy

    def delete(self, replaced_by: "Run") -> None:
        """MLflow keeps a deleted run until its `gc` command, so a link to it still opens, and names its successor."""
        self.set_tags({_REPLACED_BY_TAG: replaced_by._info.run_id})
        self._client.delete_run(self._info.run_id)
        if self._tracking.is_local:
            _purge_replaced_runs(self._tracking, self._info.experiment_id)


def log_points(tracking: Tracking, run_id: str, points: Iterable[Point]) -> None:
    """Add points to a run. One that it already has adds nothing."""
    metrics = (mlflow.entities.Metric(*point) for point in points)
    while batch := list(islice(metrics, _METRICS_PER_BATCH)):
        tracking.client.log_batch(run_id, metrics=batch)


def set_tags(tracking: Tracking, run_id: str, tags: Mapping[str, str]) -> None:
    run_tags = (mlflow.entities.RunTag(name, text[:_MAX_TAG_LENGTH]) for name, text in tags.items())
    while batch := list(islice(run_tags, _TAGS_PER_BATCH)):
        tracking.client.log_batch(run_id, tags=batch)


def _purge_replaced_runs(tracking: Tracking, experiment_id: str) -> None:
    """Free the space of replaced runs in a SQLite file, which has no administrator to do it."""
    replaced = tracking.client.search_runs(
        [experiment_id], f"tags.`{_REPLACED_BY_TAG}` != ''", mlflow.entities.ViewType.DELETED_ONLY
    )
    if len(replaced) < _RUNS_PER_PURGE:
        return
    from mlflow.cli import gc

    run_ids = ",".join(run.info.run_id for run in replaced)
    arguments = ["--backend-store-uri", tracking.uri, "--tracking-uri", tracking.uri, "--run-ids", run_ids]
    with tracking.as_global_address(), redirect_stdout(io.StringIO()):
        gc.main(arguments, standalone_mode=False)
