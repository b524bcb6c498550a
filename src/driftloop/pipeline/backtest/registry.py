"""A model registry in memory, since a backtest trains many models and keeps none."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from types import ModuleType

from driftloop.pipeline.registry import Model


@dataclass
class HeldModel:
    """A `SavedModel` in memory."""

    model: Model = None

    def save(self, model: Model, features: list[str], embedded: Sequence[ModuleType]) -> None:
        self.model = model

    def load(self) -> Model:
        return copy.deepcopy(self.model)

    def load_predictor(self) -> Model:
        return self.model

    def features(self) -> None:
        """None, since every model of a backtest takes the same ones."""

    def is_generic(self) -> bool:
        return False


class InMemoryRegistry:
    """A `ModelRegistry` whose version 1, and first champion, is the given model."""

    is_in_memory = True

    def __init__(self, first_model: Model) -> None:
        self.models = {"1": first_model}
        self._champion = "1"

    def champion(self) -> str:
        return self._champion

    def has(self, version: str) -> bool:
        return version in self.models

    def versions_since(self, moment: datetime) -> list[str]:
        """None, since no DAG of the user's registers models here."""
        return []

    def load(self, version: str) -> Model:
        return HeldModel(self.models[version]).load()

    def fetch(self, version: str, folder: Path) -> HeldModel:
        return HeldModel(self.models[version])

    def place_for_model(self, folder: Path) -> HeldModel:
        return HeldModel()

    def register_saved(self, saved: HeldModel, monitor: str, key: str, refused: Collection[str] = ()) -> str:
        version = str(len(self.models) + 1)
        self.models[version] = saved.model
        return version

    def register(self, model: Model, monitor: str, key: str) -> str:
        return self.register_saved(HeldModel(model), monitor, key)

    def set_alias(self, version: str) -> None:
        self._champion = version
