"""One registered model: its versions, and the alias that says which is in production."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import cloudpickle

from driftloop.tracking.client import Tracking, mlflow

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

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

    def newest_since(self, moment: datetime) -> str | None:
        """The newest version that is ready and was registered at or after this moment, if any."""
        for registered in self._versions():
            if registered.status == "READY" and registered.creation_timestamp >= moment.timestamp() * 1000:
                return str(registered.version)
        return None

    def set_alias(self, version: str) -> None:
        """Make this version the champion."""
        with self._tracking.as_service_errors():
            self._client.set_registered_model_alias(self.name, self.alias, version)

    def load(self, version: str) -> Any:
        """A version's model: a scikit-learn model as itself, and any other as MLflow's generic wrapper."""
        uri = f"models:/{self.name}/{version}"
        with self._transferring_models():
            is_sklearn = "sklearn" in mlflow.models.get_model_info(uri).flavors
            return mlflow.sklearn.load_model(uri) if is_sklearn else mlflow.pyfunc.load_model(uri)

    def register(self, model: object, monitor: str, key: str, embedded_module_prefix: str | None = None) -> str:
        """Add a model and return its version. A retry with the same monitor and key returns the same version.

        The code of modules whose names have the prefix is stored with the model, for when nothing can import them.
        """
        retrain = f"{monitor} {key}"
        for registered in self._versions():
            if registered.tags.get(_RETRAIN_TAG) == retrain:
                return str(registered.version)
        if embedded_module_prefix:
            _pickle_modules_by_value(embedded_module_prefix)
        with self._transferring_models():
            run_id = self._tracking.find_or_create_run(monitor, key).run_id
            logged = _log_model(model, run_id)
            if self._find_model() is None:
                self._client.create_registered_model(self.name)
            created = self._client.create_model_version(
                self.name, logged.model_uri, run_id, tags={_RETRAIN_TAG: retrain}, model_id=logged.model_id
            )
        return str(created.version)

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
        """Let MLflow's own functions save or load a model at this address, without their warnings."""
        tracking = self._tracking
        with tracking.as_service_errors(), tracking.as_global_address(), warnings.catch_warnings(action="ignore"):
            yield


def _pickle_modules_by_value(prefix: str) -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith(prefix):
            cloudpickle.register_pickle_by_value(module)


def _log_model(model: object, run_id: str) -> "mlflow.models.model.ModelInfo":
    """Save the model with cloudpickle, since MLflow's default format cannot store every object with `predict`."""
    with mlflow.start_run(run_id):
        requirements = mlflow.sklearn.get_default_pip_requirements(include_cloudpickle=True)
        return mlflow.sklearn.log_model(
            model, name="model", serialization_format="cloudpickle", pip_requirements=requirements
        )
