"""The suite generated from a baseline. It checks the profiles' exact counts, for many windows in one call."""

import pandas as pd

from driftloop.core.data.results import Check, ValidationRow, number
from driftloop.quality.runner import gx, validate


def run(checks: list[Check]) -> list[ValidationRow]:
    """A row of the table that GX sees is one check of one window, so a call costs the same for any number."""
    if not checks:
        return []
    frame = pd.DataFrame(checks, columns=list(Check._fields))
    suite = gx.ExpectationSuite(name="generated")
    suite.add_expectation(gx.expectations.ExpectColumnPairValuesAToBeGreaterThanB(
        column_A="tolerance", column_B="observed", or_equal=True, ignore_row_if="either_value_is_missing"
    ))  # fmt: skip
    failed = set(validate(frame, suite, "COMPLETE")[0].result["unexpected_index_list"])
    return [
        ValidationRow(
            "generated",
            c.expectation,
            c.column,
            index not in failed,
            number(c.observed),
            number(c.tolerance),
            c.reason if index in failed else None,
        )
        for index, c in enumerate(checks)
    ]
