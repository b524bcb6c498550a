"""Loads users' own functions, and calls their trainers.

An exception from users' code may quote a row. Its text goes only to stderr, which in Airflow is the task's log.
"""

import importlib.util
import pkgutil
import sys
import traceback
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from driftloop.core.data.arrays import Floats
from driftloop.core.tasks.registry import task_spec
from driftloop.errors import InputError, first_line, nearest
from driftloop.pipeline.registry import USER_MODULE_PREFIX, Model

if TYPE_CHECKING:
    import pandas as pd


class UserCodeError(InputError):
    """A user's trainer or model failed. `reason` says how without quoting any value, so it may be stored and sent."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(f"{reason}. {remedy}")
        self.reason = reason
        self.remedy = remedy

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (self.reason, self.remedy)


@contextmanager
def as_user_code_errors(subject: str) -> Iterator[None]:
    """Print any exception from the block, and raise a `UserCodeError` that names only its type."""
    try:
        yield
    except (UserCodeError, KeyboardInterrupt):
        raise
    except BaseException as error:  # `sys.exit` too
        traceback.print_exc()
        raise UserCodeError(f"{subject} raised {type(error).__name__}", "The traceback is printed above") from None


@dataclass(frozen=True)
class TrainingContext:
    """What a trainer is given beside the features and the labels."""

    task: str
    champion: Model = None  # the model in production, where the registry has it
    mode: Literal["fine_tune", "from_scratch"] = "from_scratch"
    weights: Floats | None = None  # one for each row, averaging 1


Trainer = Callable[["pd.DataFrame", "pd.Series", TrainingContext], Model]


def load_function(spec: str, folder: Path) -> Callable[..., Any]:
    """Load `file.py:function`, where the file's path is relative to `folder`, or `package.module:function`."""
    location, _, name = spec.rpartition(":")
    path = file_of(spec, folder)
    try:
        module = _import_file(path) if path else pkgutil.resolve_name(f"{location}:")
    except (Exception, SystemExit) as error:  # users' code can raise anything
        raise InputError(
            f"cannot load {spec}: {first_line(error)}. A file's path is relative to the monitor's"
        ) from None
    function = getattr(module, name, None)
    if not callable(function):
        public_functions = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(f"{location} has no function {name!r}. {nearest(name, public_functions)}")
    return function


def file_of(spec: str, folder: Path) -> Path | None:
    """The file that a function's spec names, or None if it names a module."""
    location = spec.rpartition(":")[0]
    path = (folder / f"{location.removesuffix('.py')}.py").resolve()
    return path if location.endswith(".py") or path.is_file() else None


def _import_file(path: Path) -> ModuleType:
    """Run a file as a module. The module's name comes from the whole path, so two `train.py` files never clash."""
    name = f"{USER_MODULE_PREFIX}{zlib.crc32(bytes(path))}"
    module_spec = importlib.util.spec_from_file_location(name, path)
    if module_spec is None or module_spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = importlib.util.module_from_spec(module_spec)
    sys.modules[name] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    module_spec.loader.exec_module(module)
    return module


def call_trainer(trainer: Trainer, features: "pd.DataFrame", labels: "pd.Series", context: TrainingContext) -> Model:
    """Call a user's trainer. If it raises, or returns something that cannot predict, raise a `UserCodeError`."""
    if not task_spec(context.task).numeric and labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype("int64")  # they were floats only because other rows have no label yet
    with as_user_code_errors("the trainer"):
        model = trainer(features.reset_index(drop=True), labels.reset_index(drop=True), context)
        if not hasattr(model, "predict"):
            raise UserCodeError(
                f"the trainer returned a {type(model).__name__}", "It must return a model with `predict`"
            )
    return model
