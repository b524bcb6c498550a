"""An MLflow client that gives up in reasonable time, and fails as a ServiceError."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")

import mlflow
import sqlalchemy as sa
from filelock import FileLock

from driftloop.errors import ServiceError, first_line

for _noisy in ("mlflow", "alembic", "urllib3"):
    logging.getLogger(_noisy).setLevel(logging.ERROR)


def _create(database: Path) -> None:
    """MLflow never recovers from a crash while it makes its tables, so they are made aside and then moved in."""
    if database.exists() or "?" in database.name:
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for leftover in database.parent.glob(".mlflow-*"):
        shutil.rmtree(leftover)
    with tempfile.TemporaryDirectory(prefix=".mlflow-", dir=database.parent) as folder:
        draft = Path(folder) / database.name
        SqlAlchemyStore(f"sqlite:///{draft}", (database.absolute().parent / "artifacts").as_uri()).engine.dispose()
        draft.rename(database)


class Tracking:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._folder = Path(uri.removeprefix("sqlite:///")).absolute().parent if uri.startswith("sqlite:///") else None
        with self.errors():
            if self._folder is None:
                self.client = mlflow.MlflowClient(uri, uri)
                return
            with FileLock(self._folder / "locks" / "mlflow"):
                _create(Path(uri.removeprefix("sqlite:///")))
                self.client = mlflow.MlflowClient(uri, uri)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (mlflow.MlflowException, sa.exc.SQLAlchemyError, OSError) as error:
            raise ServiceError(
                f"MLflow at {self.uri} failed: {first_line(error)[:300]}. Results are safe in the store, "
                "and the next run sends them; check MLFLOW_TRACKING_URI"
            ) from None

    @contextmanager
    def fluent(self) -> Iterator[None]:
        """Saving and loading models goes by MLflow's global address; users' own code gets theirs back."""
        tracking, registry = mlflow.get_tracking_uri(), mlflow.get_registry_uri()
        was_set, variable = mlflow.is_tracking_uri_set(), os.environ.get("MLFLOW_TRACKING_URI")
        mlflow.set_tracking_uri(self.uri)
        mlflow.set_registry_uri(self.uri)
        try:
            yield
        finally:
            mlflow.set_tracking_uri(tracking if was_set else None)  # type: ignore[arg-type]
            mlflow.set_registry_uri(registry if was_set else None)  # type: ignore[arg-type]
            if variable:
                os.environ["MLFLOW_TRACKING_URI"] = variable

    def experiment(self, monitor: str) -> str:
        name = f"driftloop.{monitor}"
        found = self.client.get_experiment_by_name(name)
        if found is None:
            # Left to itself, a local MLflow puts artifacts in whatever folder the process started in.
            artifacts = (self._folder / "artifacts" / monitor).as_uri() if self._folder else None
            return str(self.client.create_experiment(name, artifacts))
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def run(self, monitor: str, key: str) -> mlflow.entities.Run:
        """The run with this key, made if there is none, so that a retry adds to the same one."""
        experiment = self.experiment(monitor)
        found = self.client.search_runs([experiment], f"tags.`driftloop.key` = '{key}'", max_results=1)
        return found[0] if found else self.client.create_run(experiment, tags={"driftloop.key": key}, run_name=key)
