"""The user's own suite, which runs on every window's sample. Any failure is a data fault."""

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from driftloop.core.data.results import ValidationRow, finite_or_none
from driftloop.core.data.values import match_names
from driftloop.core.privacy.personal_columns import numbers_are_personal
from driftloop.core.privacy.personal_values import SHOWS_A_NUMBER
from driftloop.errors import InputError, first_line
from driftloop.quality.runner import ExpectationResult, gx, run_suite


class UserSuite:
    """The suite that a monitor's `validation.suite` names."""

    def __init__(self, path: Path) -> None:
        """Load a suite as Great Expectations 1 saves it, in JSON or YAML."""
        try:
            self._suite = _load(path)
        except Exception as error:  # Great Expectations raises many unrelated types
            raise InputError(
                f"cannot load the suite {path}: {first_line(error)}. "
                "Save it with suite.to_json_dict() from Great Expectations 1"
            ) from None

    @property
    def expectation_count(self) -> int:
        return len(self._suite.expectations)

    def validate(self, sample: pd.DataFrame, hidden: Collection[str] = ()) -> list[ValidationRow]:
        """A row for each expectation. A second one of the same type on the same column is named `TYPE#2`.

        No minimum, mean or the like is kept of the `hidden` columns, or of others whose numbers look personal.
        """
        rows = []
        occurrences: Counter[tuple[str, str]] = Counter()
        for result in run_suite(self._suite, sample):
            occurrences[result.expectation, result.column] += 1
            occurrence = occurrences[result.expectation, result.column]
            rows.append(
                ValidationRow(
                    suite="user",
                    expectation=result.expectation if occurrence == 1 else f"{result.expectation}#{occurrence}",
                    column_name=result.column,
                    success=result.success,
                    observed=None if _shows_personal_number(result, sample, hidden) else _observed(result),
                    reason=None if result.success else _failure_reason(result, sample),
                )
            )
        return rows


def _load(path: Path) -> gx.ExpectationSuite:
    content = path.read_bytes()
    saved = json.loads(content) if path.suffix.lower() == ".json" else yaml.safe_load(content)
    # An id ties an expectation to the project that saved it.
    expectations = [
        {key: value for key, value in expectation.items() if key != "id"} for expectation in saved["expectations"]
    ]
    return gx.ExpectationSuite(name=saved.get("name", path.stem), expectations=expectations)


def _shows_personal_number(result: ExpectationResult, sample: pd.DataFrame, hidden: Collection[str]) -> bool:
    if result.aggregate is None or not SHOWS_A_NUMBER.search(result.expectation):
        return False
    numbers = np.unique(pd.to_numeric(sample[result.column], errors="coerce").dropna().to_numpy(float))
    return bool(match_names([result.column], hidden)) or numbers_are_personal(result.column, numbers, len(numbers))


def _observed(result: ExpectationResult) -> float | None:
    """The share of rows that broke the expectation, or else the aggregate that it tested."""
    if result.unexpected_percent is not None:
        return finite_or_none(result.unexpected_percent / 100)
    return None if result.aggregate is None else finite_or_none(result.aggregate)


def _failure_reason(result: ExpectationResult, sample: pd.DataFrame) -> str:
    reason = f"{result.column or 'the table'} failed {result.expectation}"
    if result.unexpected_percent:
        reason += f" in {result.unexpected_percent:.3g}% of sampled rows"
    if result.column and result.column not in sample:
        reason += "; the column is absent"
    return reason
