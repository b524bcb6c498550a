"""A JSON Schema for monitor files, for editors. Each section's docstring becomes its description."""

from typing import Any

from driftloop.config.monitor import Monitor
from driftloop.config.sections import CheckConfig, DatasetConfig, ReferenceConfig

_SECTIONS_WITH_TEXT_SHORTHAND = (CheckConfig, DatasetConfig, ReferenceConfig)


def json_schema() -> dict[str, Any]:
    schema = Monitor.model_json_schema()
    definitions = schema["$defs"]
    for section in _SECTIONS_WITH_TEXT_SHORTHAND:
        definitions[section.__name__] = {"anyOf": [{"type": "string"}, definitions[section.__name__]]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **_without_titles_and_defaults(schema),
        "title": "Driftloop monitor",
    }


def _without_titles_and_defaults(part: Any) -> Any:
    """Pydantic's titles repeat the keys, and its defaults are not spelt as a file would spell them."""
    if isinstance(part, dict):
        kept = {key: value for key, value in part.items() if key not in ("title", "default")}
        return {key: _without_titles_and_defaults(value) for key, value in kept.items()}
    if isinstance(part, list):
        return [_without_titles_and_defaults(item) for item in part]
    return part
