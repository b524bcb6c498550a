"""The model registry as the steps see it, and the connection to MLflow that usually stands behind it.

`driftloop.tracking` loads MLflow, which takes seconds. It is imported on first use, so a run with nothing due
never loads it.
"""

from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from driftloop.tracking.client import Tracking
    from driftloop.tracking.registry import Registry

# Whatever a user's trainer returns. All that is required of it is a `predict` method.
Model = Any

# Users' files are loaded as modules with this prefix. Nothing else can import them, so their code is stored
# with each model.
USER_MODULE_PREFIX = "driftloop_user_"


class ModelRegistry(Protocol):
    """The versions of one model, and an alias that says which of them is in production."""

    def champion(self) -> str | None:
        """The version that the alias points to, if any."""

    def has(self, version: str) -> bool:
        """Whether this version is registered."""

    def newest_since(self, moment: datetime) -> str | None:
        """The newest version that was registered at or after this moment, if any."""

    def load(self, version: str) -> Model:
        """A copy of this version's model, which the caller may change."""

    def register(self, model: Model, monitor: str, key: str) -> str:
        """Add a model and return its version. `key` names the retrain that made it."""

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

    def newest_since(self, moment: datetime) -> str | None:
        return self._registry.newest_since(moment)

    def load(self, version: str) -> Model:
        return self._registry.load(version)

    def register(self, model: Model, monitor: str, key: str) -> str:
        return self._registry.register(model, monitor, key, USER_MODULE_PREFIX)

    def set_alias(self, version: str) -> None:
        self._registry.set_alias(version)
