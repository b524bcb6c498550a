"""Reads a YAML file into plain data, and remembers the line of every value for error messages."""

from pathlib import Path

import yaml

from driftloop.errors import InputError

# No real monitor comes near these. They stop a wrong or hostile file from exhausting the DAG processor.
MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

# The keys and list positions that lead to a value, such as ("alarms", "mute", 0, "start").
KeyPath = tuple[str | int, ...]


class YamlFile:
    """A file's mapping as dicts, lists and text. A key whose value is null is left out.

    Scalars stay text for pydantic to type, so that a column called `no` or `007` keeps its name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[KeyPath, int] = {}
        self.data = self._convert(_parse(path), ())

    def line_of(self, key_path: KeyPath) -> int:
        """The line of a value, or of its nearest parent if the file does not hold it."""
        while key_path not in self._lines:
            key_path = key_path[:-1]
        return self._lines[key_path]

    def _convert(self, node: yaml.Node, key_path: KeyPath) -> object:
        self._lines.setdefault(key_path, _line(node))
        if len(self._lines) > MAX_VALUES or len(key_path) > MAX_DEPTH:
            raise InputError(
                f"{self.path} expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels; use fewer aliases"
            )
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, key_path)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*key_path, index)) for index, item in enumerate(node.value)]
        return node.value

    def _convert_mapping(self, node: yaml.MappingNode, parent: KeyPath) -> dict[str, object]:
        mapping = {}
        for key_node, value_node in node.value:
            key = str(key_node.value)
            key_path = (*parent, key)
            if key_path in self._lines:
                raise InputError(f"{self.path}:{_line(key_node)}: {key!r} is given twice; keep one")
            self._lines[key_path] = _line(key_node)
            if not value_node.tag.endswith(":null"):
                mapping[key] = self._convert(value_node, key_path)
        return mapping


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _parse(path: Path) -> yaml.MappingNode:
    """The file's tree of nodes, in which aliases are not yet expanded."""
    content = _read(path)
    try:
        _check_depth(content, path)
        root = yaml.compose(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}. Check spaces, quotes and brackets") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}:1: expected the keys name, source, window and reference")
    return root


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, so it is not a monitor file; check the path")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Give the path of a monitor's YAML file") from None


def _check_depth(content: bytes, path: Path) -> None:
    """Refuse deep nesting before the tree is built, since building it is recursive."""
    depth = 0
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise InputError(f"{path} nests deeper than {MAX_DEPTH} levels; flatten it")
