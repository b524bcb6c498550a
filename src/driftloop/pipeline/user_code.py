"""Users' own functions, and what a trainer is told."""

import importlib
import importlib.util
import logging
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from driftloop.core.data.arrays import Floats
from driftloop.errors import InputError, first_line, nearest
from driftloop.pipeline.registry import USER_MODULE_PREFIX


@dataclass(frozen=True)
class TrainingContext:
    task: str
    champion: Any = None  # the model in production, where the registry has it
    mode: Literal["fine_tune", "from_scratch"] = "from_scratch"
    weights: Floats | None = None  # one for each row, averaging 1


def load_function(spec: str, folder: Path) -> Callable[..., Any]:
    """`file.py:function`, relative to the folder, or `package.module:function`."""
    where, _, name = spec.rpartition(":")
    path = (folder / (where if where.endswith(".py") else f"{where}.py")).resolve()
    try:
        if where.endswith(".py") or path.is_file():
            found = importlib.util.spec_from_file_location(f"{USER_MODULE_PREFIX}{zlib.crc32(bytes(path))}", path)
            assert found is not None
            assert found.loader is not None
            module = sys.modules[found.name] = importlib.util.module_from_spec(found)
            if str(path.parent) not in sys.path:
                sys.path.append(str(path.parent))  # for its neighbours
            found.loader.exec_module(module)
        else:
            module = importlib.import_module(where)
    except Exception as error:  # users' code can raise anything
        raise InputError(
            f"cannot load {spec}: {first_line(error)}. A file's path is relative to the monitor's"
        ) from None
    if not callable(function := getattr(module, name, None)):
        functions = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(f"{where} has no function {name!r}. {nearest(name, functions)}")
    return function


def call_trainer(trainer: Callable[..., Any], features: Any, labels: Any, context: TrainingContext) -> Any:
    if context.task != "regression" and labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype("int64")  # they were floats only because other rows have no label yet
    try:
        model = trainer(features.reset_index(drop=True), labels.reset_index(drop=True), context)
    except Exception as error:
        logging.getLogger(__name__).exception("The trainer failed")
        raise InputError(
            f"the trainer raised {type(error).__name__}: {first_line(error)}. Correct retrain.trainer"
        ) from error
    if not hasattr(model, "predict"):
        raise InputError(f"the trainer returned a {type(model).__name__}; it must return a model with `predict`")
    return model
