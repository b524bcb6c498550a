"""An MLflow client that gives up in reasonable time, and fails as a ServiceError.

The rest of the package imports `mlflow` from here, so that the settings below are made before it is loaded.
"""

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

for _noisy_logger in ("mlflow", "alembic", "urllib3"):
    logging.getLogger(_noisy_logger).setLevel(logging.ERROR)

_SQLITE_PREFIX = "sqlite:///"
RUN_KEY_TAG = "driftloop.key"
_MAX_ERROR_LENGTH = 300


class Tracking:
    """MLflow at one address: a server, or a SQLite file that is created on first use."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._local_folder: Path | None = None
        with self.as_service_errors():
            if uri.startswith(_SQLITE_PREFIX):
                database = Path(uri.removeprefix(_SQLITE_PREFIX)).absolute()
                self._local_folder = database.parent
                with FileLock(database.parent / "locks" / "mlflow"):
                    _create_database(database)
                    self.client = mlflow.MlflowClient(uri, uri)
            else:
                self.client = mlflow.MlflowClient(uri, uri)

    @property
    def is_local(self) -> bool:
        """Whether it is a SQLite file, and not a server."""
        return self._local_folder is not None

    @contextmanager
    def as_service_errors(self) -> Iterator[None]:
        """Raise any failure of MLflow within the block as a ServiceError."""
        try:
            yield
        except (mlflow.MlflowException, sa.exc.SQLAlchemyError, OSError) as error:
            raise ServiceError(
                f"MLflow at {self.uri} failed: {first_line(error)[:_MAX_ERROR_LENGTH]}. Results are safe in the store, "
                "and the next run sends them; check MLFLOW_TRACKING_URI"
            ) from None

    @contextmanager
    def as_global_address(self) -> Iterator[None]:
        """Point MLflow's global address here within the block, since saving and loading models goes by that.

        It is restored afterwards, for users' own code.
        """
        previous_tracking = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
        previous_registry = mlflow.get_registry_uri() if mlflow.is_tracking_uri_set() else None
        previous_variable = os.environ.get("MLFLOW_TRACKING_URI")
        mlflow.set_tracking_uri(self.uri)
        mlflow.set_registry_uri(self.uri)
        try:
            yield
        finally:
            # None unsets an address, although MLflow's annotations do not allow for it.
            mlflow.set_tracking_uri(previous_tracking)  # type: ignore[arg-type]
            mlflow.set_registry_uri(previous_registry)  # type: ignore[arg-type]
            if previous_variable:
                os.environ["MLFLOW_TRACKING_URI"] = previous_variable

    def ping(self) -> None:
        """Raise a ServiceError unless MLflow answers."""
        with self.as_service_errors():
            self.client.search_experiments(max_results=1)

    def find_or_create_run(self, monitor: str, key: str) -> mlflow.entities.RunInfo:
        """The run with this key in the monitor's experiment. A retry therefore adds to the same run."""
        if runs := self.find_runs(monitor, key):
            return runs[0].info
        experiment_id = self._find_or_create_experiment(monitor)
        return self.client.create_run(experiment_id, tags={RUN_KEY_TAG: key}, run_name=key).info

    def find_runs(self, monitor: str, key: str) -> list[mlflow.entities.Run]:
        """The runs with this key in the monitor's experiment, oldest first."""
        experiment_id = self._find_or_create_experiment(monitor)
        has_key = f"tags.`{RUN_KEY_TAG}` = '{key}'"
        return list(self.client.search_runs([experiment_id], has_key, order_by=["attributes.start_time ASC"]))

    def _find_or_create_experiment(self, monitor: str) -> str:
        """The id of the monitor's experiment, which is restored if someone has deleted it."""
        name = f"driftloop.{monitor}"
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            # Left to itself, a local MLflow puts artifacts in whatever folder the process started in.
            artifacts = (self._local_folder / "artifacts" / monitor).as_uri() if self._local_folder else None
            return str(self.client.create_experiment(name, artifacts))
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)


def _create_database(database: Path) -> None:
    """Create MLflow's tables in a temporary file and move it in, since MLflow never recovers from a crash midway."""
    has_url_options = "?" in database.name
    if database.exists() or has_url_options:
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for leftover in database.parent.glob(".mlflow-*"):
        shutil.rmtree(leftover)
    with tempfile.TemporaryDirectory(prefix=".mlflow-", dir=database.parent) as folder:
        draft = Path(folder) / database.name
        store = SqlAlchemyStore(f"{_SQLITE_PREFIX}{draft}", (database.parent / "artifacts").as_uri())
        store.engine.dispose()
        draft.rename(database)
