"""One registered model: its versions, and the alias that says which is in production."""

import logging
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, Any

from driftloop.errors import first_line
from driftloop.tracking.client import Tracking, mlflow
from driftloop.tracking.saved_model import ModelFolder

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

logger = logging.getLogger(__name__)

_RETRAIN_TAG = "driftloop.retrain"  # on each version that Driftloop registers
_MAX_VERSIONS = 1000


class Registry:
    """A model in MLflow's registry. It need not exist until its first version is registered."""

    def __init__(self, tracking: Tracking, name: str, alias: str) -> None:
        self.name = name
        self.alias = alias
        self._tracking = tracking
        self._client = tracking.client

    def champion(self) -> str | None:
        """The version that the alias points to, if any."""
        with self._tracking.as_service_errors():
            model = self._find_model()
        if model is None or self.alias not in model.aliases:
            return None
        return str(model.aliases[self.alias])

    def has(self, version: str) -> bool:
        return any(str(registered.version) == version for registered in self._versions())

    def versions_since(self, moment: datetime) -> list[str]:
        """The versions that are ready and were registered at or after this moment, newest first."""
        since = int(moment.timestamp() * 1000)
        return [
            str(registered.version)
            for registered in self._versions()
            if registered.status == "READY" and registered.creation_timestamp >= since
        ]

    def set_alias(self, version: str) -> None:
        """Make this version the champion."""
        with self._tracking.as_service_errors():
            self._client.set_registered_model_alias(self.name, self.alias, version)

    def load(self, version: str) -> Any:
        """A version's model: a scikit-learn model as itself, and any other as MLflow's generic wrapper."""
        with self._transferring_models():
            folder = mlflow.artifacts.download_artifacts(self._uri_of(version))
        # Outside the block, since an error from users' code is no outage, and its text may quote a row.
        return ModelFolder(Path(folder)).load()

    def fetch(self, version: str, folder: Path) -> ModelFolder | None:
        """Download a version's files to a new folder. None if MLflow answers, and yet they cannot be had."""
        folder.mkdir()
        try:
            with self._tracking.as_global_address():
                return ModelFolder(
                    Path(mlflow.artifacts.download_artifacts(self._uri_of(version), dst_path=str(folder)))
                )
        except Exception as error:  # each kind of artifact store has errors of its own
            with self._tracking.as_service_errors():
                self._find_model()
            logger.warning("%s could not be downloaded: %s", self._uri_of(version), first_line(error))
            return None

    def register(self, model: object, monitor: str, key: str, embedded: Sequence[ModuleType] = ()) -> str:
        """Save a model and add it, as `register_saved` does."""
        with TemporaryDirectory(prefix="driftloop-") as folder:
            saved = ModelFolder(Path(folder) / "model")
            saved.save(model, embedded=embedded)
            return self.register_saved(saved, monitor, key)

    def register_saved(self, saved: ModelFolder, monitor: str, key: str, refused: Collection[str] = ()) -> str:
        """Add a model and return its version.

        A retry with the same monitor and key returns the same version, unless that is among the `refused`.
        """
        retrain = f"{monitor} {key}"
        earlier = [str(each.version) for each in self._versions() if each.tags.get(_RETRAIN_TAG) == retrain]
        if earlier and earlier[0] not in refused:
            return earlier[0]
        client = self._client
        with self._transferring_models():
            run = self._tracking.find_or_create_run(monitor, key)
            logged = client.create_logged_model(run.experiment_id, "model", source_run_id=run.run_id)
            client.log_model_artifacts(logged.model_id, str(saved.path))
            client.finalize_logged_model(logged.model_id, "READY")
            client.log_outputs(run.run_id, [mlflow.entities.LoggedModelOutput(logged.model_id, step=0)])
            if self._find_model() is None:
                client.create_registered_model(self.name)
            created = client.create_model_version(
                self.name, logged.model_uri, run.run_id, tags={_RETRAIN_TAG: retrain}, model_id=logged.model_id
            )
        return str(created.version)

    def _uri_of(self, version: str) -> str:
        return f"models:/{self.name}/{version}"

    def _versions(self) -> list["ModelVersion"]:
        """The newest versions, newest first."""
        with self._tracking.as_service_errors():
            if self._find_model() is None:
                return []
            quote = '"' if "'" in self.name else "'"
            name_filter = f"name = {quote}{self.name}{quote}"
            return list(self._client.search_model_versions(name_filter, _MAX_VERSIONS, ["version_number DESC"]))

    def _find_model(self) -> "RegisteredModel | None":
        try:
            return self._client.get_registered_model(self.name)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    @contextmanager
    def _transferring_models(self) -> Iterator[None]:
        """Let MLflow's own functions upload or download a model at this address, without their warnings."""
        tracking = self._tracking
        with tracking.as_service_errors(), tracking.as_global_address(), warnings.catch_warnings(action="ignore"):
            yield
