"""A JSON Schema for monitor files, for editors."""

from typing import Any

from driftloop.config.monitor import Monitor

_SHORTHANDS = ("Check", "Dataset", "Reference")


def json_schema() -> dict[str, Any]:
    schema = Monitor.model_json_schema()
    for name in _SHORTHANDS:
        schema["$defs"][name] = {"anyOf": [{"type": "string"}, schema["$defs"][name]]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **_untitled(schema),
        "title": "Driftloop monitor",
    }


def _untitled(part: Any) -> Any:
    """Pydantic's titles repeat the keys, and its defaults are not spelt as a file would spell them."""
    if isinstance(part, dict):
        return {key: _untitled(value) for key, value in part.items() if key not in ("title", "default")}
    return [_untitled(item) for item in part] if isinstance(part, list) else part
