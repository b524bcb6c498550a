"""Generating a suite for a log, and finding out which of its expectations fail."""

import numpy as np

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.generated_suite import export_suite
from tests.support import logs

EXISTS = "expect_column_to_exist"
NOT_NULL = "expect_column_values_to_not_be_null"
TYPE = "expect_column_values_to_be_in_type_list"
RANGE = "expect_column_values_to_be_between"
VALUE_SET = "expect_column_values_to_be_in_set"


def varied_logs(days=30, rows=200):
    """A model's log with a column of each type that a table commonly has."""
    frame, rng = logs(days, rows), np.random.default_rng(1)
    count = len(frame)
    return frame.assign(
        cents=rng.lognormal(7, 1, count).round(),
        visits=rng.poisson(3, count),
        member=rng.random(count) < 0.3,
        tier=rng.integers(1, 4, count),
        dose=rng.choice([0.5, 1.0, 2.5], count),
        weekday_only=frame["a"].where(frame["ts"].dt.day_of_week < 5),
        month=frame["ts"].dt.month,
        month_name=frame["ts"].dt.month_name(),
        key=[f"row-{number}" for number in range(count)],
    )


def suite_json(path):
    with open_context(load_monitor(path)) as context:
        return export_suite(context)


def arguments_of(suite, column):
    """Each of a column's expectations by its type, with its arguments."""
    return {item["type"]: item["kwargs"] for item in suite["expectations"] if item["kwargs"]["column"] == column}


def load(suite):
    from driftloop.quality.runner import gx

    return gx.ExpectationSuite(**suite)


def failures(suite, frame):
    """The column and type of each expectation that the rows break."""
    from driftloop.quality.runner import run_suite

    return {(result.column, result.expectation) for result in run_suite(load(suite), frame) if not result.success}
