"""YAML to Monitor, with errors that give the file and line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from driftloop.config.monitor import Monitor
from driftloop.errors import InputError, nearest

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Key = tuple[str | int, ...]


def load_monitor(path: str | Path) -> Monitor:
    path = Path(path)
    lines: dict[_Key, int] = {}
    data = _plain(_compose(path), (), lines, path)
    try:
        monitor = Monitor.model_validate(data)
    except ValidationError as invalid:
        raise InputError("\n".join(dict.fromkeys(_explain(error, lines, path) for error in invalid.errors()))) from None
    monitor._file = path.absolute()
    return monitor


def load_folder(folder: str | Path) -> tuple[list[Monitor], list[str]]:
    """Every valid monitor under a folder, and what is wrong with the others."""
    if not Path(folder).is_dir():
        return [], [f"{folder} is not a folder; point the loader at the folder that holds the monitor files"]
    monitors: dict[str, Monitor] = {}
    problems = []
    for path in sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in (".yaml", ".yml")):
        # Kubernetes mounts keep a second copy of each file in a hidden folder.
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        try:
            monitor = load_monitor(path)
        except InputError as error:
            problems.append(str(error))
            continue
        if (first := monitors.setdefault(monitor.name, monitor)) is not monitor:
            problems.append(f"{path}: the name {monitor.name!r} is taken by {first.file}; give each monitor its own")
    return list(monitors.values()), problems


def _compose(path: Path) -> yaml.Node:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, so it is not a monitor file; check the path")
        raw = path.read_bytes()
        depth = 0
        for event in yaml.parse(raw, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise InputError(f"{path} nests deeper than {MAX_DEPTH} levels; flatten it")
        root = yaml.compose(raw, _Loader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Give the path of a monitor's YAML file") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}. Check spaces, quotes and brackets") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}:1: expected the keys name, source, window and reference")
    return root


def _plain(node: yaml.Node, key: _Key, lines: dict[_Key, int], path: Path) -> Any:
    """Scalars stay text for pydantic to type, so that a column called `no` or `007` keeps its name."""
    lines.setdefault(key, node.start_mark.line + 1)
    if len(lines) > MAX_VALUES or len(key) > MAX_DEPTH:
        raise InputError(f"{path} expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels; use fewer aliases")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*key, index), lines, path) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    mapping = {}
    for name_node, value in node.value:
        name, line = str(name_node.value), name_node.start_mark.line + 1
        if (*key, name) in lines:
            raise InputError(f"{path}:{line}: {name!r} is given twice; keep one")
        lines[*key, name] = line
        if not value.tag.endswith(":null"):
            mapping[name] = _plain(value, (*key, name), lines, path)
    return mapping


def _explain(error: Any, lines: dict[_Key, int], path: Path) -> str:
    key = tuple(error["loc"])
    line = next(lines[key[:length]] for length in range(len(key), -1, -1) if key[:length] in lines)
    dotted = ".".join(str(part) for part in key)
    if error["type"] == "extra_forbidden":
        return f"{path}:{line}: unknown key {dotted!r}. {nearest(key[-1], _keys_at(key[:-1]))}"
    if error["type"] == "missing":
        return f"{path}:{line}: {dotted} is required; add it"
    if error["type"] == "model_type":
        return f"{path}:{line}: {dotted} takes keys, not one value: {', '.join(_keys_at(key))}"
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] != "value_error" and isinstance(error["input"], str):
        message += f", not {error['input']!r}"
    return f"{path}:{line}: {dotted + ': ' if dotted else ''}{message}"


def _keys_at(key: _Key) -> list[str]:
    section: type[BaseModel] = Monitor
    for part in key:
        if isinstance(part, str):
            section = next(_sections(section.model_fields[part].annotation))
    return list(section.model_fields)


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
