"""Users' own functions, and what a trainer is told."""

import importlib
import importlib.util
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from driftloop.core.arrays import Floats
from driftloop.errors import InputError, first_line, nearest

USER_MODULES = "driftloop_user_"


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
            found = importlib.util.spec_from_file_location(f"{USER_MODULES}{zlib.crc32(bytes(path))}", path)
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
    return function  # type: ignore[no-any-return]
