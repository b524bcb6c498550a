"""One registered model: its versions, and the alias that says which is in production."""

import sys
import warnings
from datetime import datetime
from typing import Any

from driftloop.tracking.client import Tracking, mlflow

_KEY = "driftloop.retrain"


class Registry:
    def __init__(self, tracking: Tracking, name: str, alias: str) -> None:
        self._tracking, self._client, self.name, self.alias = tracking, tracking.client, name, alias

    def __str__(self) -> str:
        return f"{self.name}@{self.alias}"

    def _versions(self) -> list[Any]:
        """The newest thousand, newest first."""
        with self._tracking.errors():
            if self._model() is None:
                return []
            quote = '"' if "'" in self.name else "'"
            return list(
                self._client.search_model_versions(f"name = {quote}{self.name}{quote}", 1000, ["version_number DESC"])
            )

    def _model(self) -> Any:
        try:
            return self._client.get_registered_model(self.name)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def has(self, version: str) -> bool:
        return any(str(one.version) == version for one in self._versions())

    def champion(self) -> str | None:
        with self._tracking.errors():
            model = self._model()
        return str(model.aliases[self.alias]) if model and self.alias in model.aliases else None

    def newest_since(self, moment: datetime) -> str | None:
        ready = (
            one
            for one in self._versions()
            if one.status == "READY" and one.creation_timestamp >= moment.timestamp() * 1000
        )
        return next((str(one.version) for one in ready), None)

    def set_alias(self, version: str) -> None:
        """Make this version the champion."""
        with self._tracking.errors():
            self._client.set_registered_model_alias(self.name, self.alias, version)

    def load(self, version: str) -> Any:
        with self._tracking.errors(), self._tracking.fluent(), warnings.catch_warnings(action="ignore"):
            uri = f"models:/{self.name}/{version}"
            is_sklearn = "sklearn" in mlflow.models.get_model_info(uri).flavors
            return mlflow.sklearn.load_model(uri) if is_sklearn else mlflow.pyfunc.load_model(uri)

    def register(self, model: Any, monitor: str, key: str, by_value: str = "\0") -> str:
        """Once for each key. Code from modules whose names begin `by_value` is stored too, as nothing can import it."""
        import cloudpickle

        if found := next((one for one in self._versions() if one.tags.get(_KEY) == f"{monitor} {key}"), None):
            return str(found.version)
        for name in [name for name in sys.modules if name.startswith(by_value)]:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        with self._tracking.errors(), self._tracking.fluent(), warnings.catch_warnings(action="ignore"):
            run = self._tracking.run(monitor, key)
            with mlflow.start_run(run.info.run_id):
                # Any object with `predict` must be storable, which rules out MLflow's default format.
                needs = mlflow.sklearn.get_default_pip_requirements(include_cloudpickle=True)
                logged = mlflow.sklearn.log_model(
                    model, name="model", serialization_format="cloudpickle", pip_requirements=needs
                )
            if self._model() is None:
                self._client.create_registered_model(self.name)
            tags = {_KEY: f"{monitor} {key}"}
            return str(
                self._client.create_model_version(
                    self.name, logged.model_uri, run.info.run_id, tags, model_id=logged.model_id
                ).version
            )
