"""Loads monitors from their files, with errors that give the file and line."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from driftloop.config.monitor import Monitor
from driftloop.config.yaml_file import KeyPath, YamlFile
from driftloop.errors import InputError, nearest


def load_monitor(path: str | Path) -> Monitor:
    """The monitor in a YAML file. An InputError has a line for each thing that is wrong with it."""
    file = YamlFile(Path(path))
    try:
        monitor = Monitor.model_validate(file.data)
    except ValidationError as invalid:
        problems = [f"{file.path}:{file.line_of(error['loc'])}: {_explain(error)}" for error in invalid.errors()]
        raise InputError("\n".join(dict.fromkeys(problems))) from None
    monitor._file = file.path.absolute()
    return monitor


def load_folder(folder: str | Path) -> tuple[list[Monitor], list[str]]:
    """Every valid monitor under a folder, and what is wrong with the others."""
    if not Path(folder).is_dir():
        return [], [f"{folder} is not a folder; point the loader at the folder that holds the monitor files"]
    monitors: dict[str, Monitor] = {}
    problems = []
    for path in _monitor_files(Path(folder)):
        try:
            monitor = load_monitor(path)
        except InputError as error:
            problems.append(str(error))
            continue
        if namesake := monitors.get(monitor.name):
            problems.append(f"{path}: the name {monitor.name!r} is taken by {namesake.file}; give each monitor its own")
        else:
            monitors[monitor.name] = monitor
    return list(monitors.values()), problems


def _monitor_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        # Kubernetes mounts keep a second copy of each file in a hidden folder.
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in (".yaml", ".yml") and not is_hidden:
            yield path


def _explain(error: ErrorDetails) -> str:
    """One of pydantic's errors, in the terms of a monitor's file."""
    key_path = error["loc"]
    dotted = ".".join(str(part) for part in key_path)
    if error["type"] == "extra_forbidden":
        return f"unknown key {dotted!r}. {nearest(str(key_path[-1]), _keys_of_section(key_path[:-1]))}"
    if error["type"] == "missing":
        return f"{dotted} is required; add it"
    if error["type"] == "model_type":
        return f"{dotted} takes keys, not one value: {', '.join(_keys_of_section(key_path))}"
    message = error["msg"].removeprefix("Value error, ")
    # Driftloop's own validators quote the value themselves, where that is safe.
    if error["type"] != "value_error" and isinstance(error["input"], str):
        message += f", not {error['input']!r}"
    return f"{dotted}: {message}" if dotted else message


def _keys_of_section(key_path: KeyPath) -> list[str]:
    """The keys that the section at this path may have."""
    section: type[BaseModel] = Monitor
    for key in key_path:
        if isinstance(key, str):
            section = next(_sections_in(section.model_fields[key].annotation))
    return list(section.model_fields)


def _sections_in(annotation: object) -> Iterator[type[BaseModel]]:
    """The section classes within a field's type, such as `tuple[MuteConfig, ...]`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
