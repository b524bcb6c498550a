"""The model registry as the steps see it, and the connection to MLflow that usually stands behind it.

`driftloop.tracking` loads MLflow, which takes seconds. It is imported on first use, so a run with nothing due
never loads it.
"""

import sys
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from driftloop.tracking.client import Tracking
    from driftloop.tracking.registry import Registry

# Whatever a user's trainer returns. All that is required of it is a `predict` method.
Model = Any

USER_MODULE_PREFIX = "driftloop_user_"  # users' files are loaded as modules with this prefix


def local_modules() -> list[ModuleType]:
    """Users' files that have been loaded, and the Python modules that they import from beside them.

    A serving system cannot import these, so their code is stored with each model.
    """
    modules = dict(sys.modules)
    files = {name: Path(file) for name, module in modules.items() if (file := _file_of(module))}
    loaded = [name for name in files if name.startswith(USER_MODULE_PREFIX)]
    folders = {files[name].parent for name in loaded}

    def is_beside_them(name: str) -> bool:
        stem = name.replace(".", "/")
        return any(files[name] in (folder / f"{stem}.py", folder / stem / "__init__.py") for folder in folders)

    return [modules[name] for name in files if name in loaded or is_beside_them(name)]


def _file_of(module: object) -> str | None:
    """A plain module's file. A lazy module is not asked, since that would import it."""
    return vars(module).get("__file__") if type(module) is ModuleType else None


class SavedModel(Protocol):
    """Where one model is kept outside the registry. Each method may run users' code."""

    def save(self, model: Model, features: list[str], embedded: Sequence[ModuleType]) -> None:
        """Keep a model, the names of the features that it takes, and the code that it uses from these modules."""

    def load(self) -> Model:
        """A copy of the model, which the caller may change."""

    def load_predictor(self) -> Model:
        """The model in a form that takes a DataFrame, and has `predict_proba` if it can."""

    def features(self) -> list[str] | None:
        """The names of the columns that the model takes, if it says."""

    def is_generic(self) -> bool:
        """Whether its `predict` is free to return scores or a table, which a scikit-learn model's is not."""


class ModelRegistry(Protocol):
    """The versions of one model, and an alias that says which of them is in production."""

    # Whether the models exist only in this process, so that users' code must run here too.
    is_in_memory: bool

    def champion(self) -> str | None:
        """The version that the alias points to, if any."""

    def has(self, version: str) -> bool:
        """Whether this version is registered."""

    def versions_since(self, moment: datetime) -> list[str]:
        """The versions that were registered at or after this moment, newest first."""

    def load(self, version: str) -> Model:
        """A copy of this version's model, which the caller may change."""

    def fetch(self, version: str, folder: Path) -> SavedModel | None:
        """Copy a version's model to a new folder, without loading it. None if its files cannot be had."""

    def place_for_model(self, folder: Path) -> SavedModel:
        """Somewhere to save a new model, in a folder that does not exist yet."""

    def register_saved(self, saved: Any, monitor: str, key: str, refused: Collection[str] = ()) -> str:
        """Add a model from `place_for_model`, and return its version. `key` names the retrain that made it.

        A retry with the same key returns the same version, unless that is among the `refused`.
        """

    def register(self, model: Model, monitor: str, key: str) -> str:
        """Save and add a model that is in this process, and return its version."""

    def set_alias(self, version: str) -> None:
        """Make this version the champion."""


class MLflowConnection:
    """MLflow at one address, connected on first use."""

    def __init__(self, uri: str) -> None:
        self._uri = uri

    @cached_property
    def tracking(self) -> "Tracking":
        from driftloop.tracking.client import Tracking

        return Tracking(self._uri)


class MLflowRegistry:
    """A `ModelRegistry` in MLflow, connected on first use."""

    is_in_memory = False

    def __init__(self, connection: MLflowConnection, name: str, alias: str) -> None:
        self._connection = connection
        self._name = name
        self._alias = alias

    def __str__(self) -> str:
        return f"{self._name}@{self._alias}"

    @cached_property
    def _registry(self) -> "Registry":
        from driftloop.tracking.registry import Registry

        return Registry(self._connection.tracking, self._name, self._alias)

    def champion(self) -> str | None:
        return self._registry.champion()

    def has(self, version: str) -> bool:
        return self._registry.has(version)

    def versions_since(self, moment: datetime) -> list[str]:
        return self._registry.versions_since(moment)

    def load(self, version: str) -> Model:
        return self._registry.load(version)

    def fetch(self, version: str, folder: Path) -> SavedModel | None:
        return self._registry.fetch(version, folder)

    def place_for_model(self, folder: Path) -> SavedModel:
        from driftloop.tracking.saved_model import ModelFolder

        return ModelFolder(folder)

    def register_saved(self, saved: Any, monitor: str, key: str, refused: Collection[str] = ()) -> str:
        return self._registry.register_saved(saved, monitor, key, refused)

    def register(self, model: Model, monitor: str, key: str) -> str:
        return self._registry.register(model, monitor, key, local_modules())

    def set_alias(self, version: str) -> None:
        self._registry.set_alias(version)
