from pathlib import Path

import jsonschema
import pytest
import yaml

from driftloop.config.schema import json_schema

EXAMPLE = yaml.safe_load((Path(__file__).parents[2] / "include/monitors/deliveries.yaml").read_text())


def test_the_example_and_the_shorthands_fit_the_schema():
    jsonschema.validate(EXAMPLE | {"checks": ["ddm"], "segments": "zone", "skew": {"training": "t"}}, json_schema())


def test_an_unknown_key_does_not():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(EXAMPLE | {"windwo": "1d"}, json_schema())
