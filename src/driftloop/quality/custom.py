"""The user's own suite, run on a window's bounded sample."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from driftloop.core.data.results import ValidationRow, number
from driftloop.errors import InputError, first_line
from driftloop.quality.runner import gx, validate


def load(path: Path) -> Any:
    """A suite as Great Expectations 1 saves it, in JSON or YAML."""
    try:
        saved = (json.loads if path.suffix.lower() == ".json" else yaml.safe_load)(path.read_bytes())
        expectations = [{key: value for key, value in one.items() if key != "id"} for one in saved["expectations"]]
        return gx.ExpectationSuite(name=saved.get("name", path.stem), expectations=expectations)
    except Exception as error:  # GX raises many unrelated types
        raise InputError(
            f"cannot load the suite {path}: {first_line(error)}. "
            "Save it with suite.to_json_dict() from Great Expectations 1"
        ) from None


def run(suite: Any, sample: pd.DataFrame) -> list[ValidationRow]:
    rows, seen = [], Counter[tuple[str, str]]()
    for result in validate(sample, suite, "BASIC"):
        name, column = result.expectation_config.type, str(result.expectation_config.kwargs.get("column", ""))
        seen[name, column] += 1
        # Only shares and aggregates are kept: the unexpected values are raw rows.
        percent, aggregate = result.result.get("unexpected_percent"), result.result.get("observed_value")
        observed = percent / 100 if percent is not None else aggregate if isinstance(aggregate, int | float) else None
        reason = None
        if not result.success:
            detail = f" in {percent:.3g}% of sampled rows" if percent else ""
            absent = "; the column is absent" if column and column not in sample else ""
            reason = f"{column or 'the table'} failed {name}{detail}{absent}"
        numbered = name if seen[name, column] == 1 else f"{name}#{seen[name, column]}"
        rows.append(
            ValidationRow("user", numbered, column, bool(result.success), observed and number(observed), None, reason)
        )
    return rows
