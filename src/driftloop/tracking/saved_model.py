"""A model in a local folder, in MLflow's format. Nothing here reaches the network, and it may run users' code."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import cloudpickle

from driftloop.tracking.client import mlflow

if TYPE_CHECKING:
    import pandas as pd

_FEATURES_KEY = "driftloop.features"  # in the model's metadata
# Where a model keeps the names that it was fitted with: scikit-learn's, then XGBoost's and LightGBM's boosters.
_FEATURE_NAME_ATTRIBUTES = ("feature_names_in_", "feature_names", "feature_name")


@dataclass(frozen=True)
class ModelFolder:
    """The folder that holds a model's `MLmodel` file, or that will."""

    path: Path

    def save(self, model: object, features: list[str] | None = None, embedded: Sequence[ModuleType] = ()) -> None:
        """Save with cloudpickle, since MLflow's default format cannot store every object with `predict`."""
        for module in embedded:
            cloudpickle.register_pickle_by_value(module)
        with warnings.catch_warnings(action="ignore"):
            mlflow.sklearn.save_model(
                model,
                str(self.path),
                serialization_format="cloudpickle",
                pip_requirements=mlflow.sklearn.get_default_pip_requirements(include_cloudpickle=True),
                metadata={_FEATURES_KEY: features} if features else None,
            )

    def load(self) -> Any:
        """A scikit-learn model as itself, and any other as MLflow's generic wrapper."""
        flavour = mlflow.pyfunc if self.is_generic() else mlflow.sklearn
        with warnings.catch_warnings(action="ignore"):
            return flavour.load_model(str(self.path))

    def load_predictor(self) -> Any:
        """The model in a form that takes a DataFrame, and has `predict_proba` if it can."""
        model = self.load()
        if not self.is_generic():
            return model
        # XGBoost's, LightGBM's and CatBoost's classifiers have probabilities, which the wrapper hides.
        raw_model = _raw_model_of(model)
        return raw_model if hasattr(raw_model, "predict_proba") else _SignatureCaster(model)

    def features(self) -> list[str] | None:
        """The names of the columns that the model takes, from its description or else from the model itself."""
        description = self._description()
        if names := (description.metadata or {}).get(_FEATURES_KEY):
            return list(names)
        inputs = description.get_input_schema()
        if inputs and inputs.has_input_names():
            return [str(name) for name in inputs.input_names()]
        model = _raw_model_of(self.load()) if self.is_generic() else self.load()
        for attribute in _FEATURE_NAME_ATTRIBUTES:
            if (learnt := getattr(model, attribute, None)) is not None:
                return [str(name) for name in (learnt() if callable(learnt) else learnt)]
        return None

    def is_generic(self) -> bool:
        return "sklearn" not in self._description().flavors

    def _description(self) -> "mlflow.models.Model":
        return mlflow.models.Model.load(str(self.path))


def _raw_model_of(wrapper: Any) -> Any | None:
    """The library's own model inside MLflow's generic wrapper, if its flavour gives it."""
    try:
        return wrapper.get_raw_model()
    except NotImplementedError:
        return None


class _SignatureCaster:
    """A generic model, given numbers in the types of its signature. MLflow refuses even a double for a float."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._inputs = model.metadata.get_input_schema()

    def predict(self, features: "pd.DataFrame") -> Any:
        inputs = self._inputs
        if inputs is None:
            return self._model.predict(features)
        if inputs.is_tensor_spec() and not inputs.has_input_names():
            return self._model.predict(features.to_numpy(inputs.numpy_types()[0]))
        for name, wanted in zip(inputs.input_names(), inputs.numpy_types(), strict=True):
            if name in features and features[name].dtype.kind in "iuf":
                holds_whole_numbers = bool((features[name] % 1 == 0).all())
                if wanted.kind == "f" or (wanted.kind in "iu" and holds_whole_numbers):
                    features = features.astype({name: wanted})
        return self._model.predict(features)
