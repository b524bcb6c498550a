"""Runs a Great Expectations suite on a DataFrame, in memory and without any output or telemetry."""

import logging
import warnings
from typing import NamedTuple

import pandas as pd

# Set first, since the import itself logs over a hundred lines in a process that has loaded Airflow.
logging.getLogger("great_expectations").setLevel(logging.ERROR)

# It also imports every backend that is installed, such as Spark, and those may warn.
with warnings.catch_warnings(action="ignore"):
    import great_expectations as gx
    from great_expectations.core import ExpectationValidationResult
    from great_expectations.core.batch_definition import BatchDefinition
    from great_expectations.data_context.types.base import (
        DataContextConfig,
        InMemoryStoreBackendDefaults,
        ProgressBarsConfig,
    )

__all__ = ["ExpectationResult", "gx", "run_suite"]


class ExpectationResult(NamedTuple):
    """One expectation's result. It leaves out the unexpected values, since those are the rows' own."""

    expectation: str  # its type, such as expect_column_to_exist
    column: str  # empty for an expectation of the whole table
    success: bool
    mostly: float  # the share of rows that had to meet it
    unexpected_count: int | None  # this and the next are None unless it tests each row
    unexpected_percent: float | None
    aggregate: float | None  # the number that it tested, such as a mean


def _create_batch_definition() -> BatchDefinition[None]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("driftloop").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("all")


# Created on import, since even building a suite needs a context.
_BATCH_DEFINITION = _create_batch_definition()


def run_suite(suite: gx.ExpectationSuite, frame: pd.DataFrame) -> list[ExpectationResult]:
    """Validate the rows. An expectation that cannot be evaluated, as on an absent column, fails without raising."""
    with warnings.catch_warnings(action="ignore"):
        batch = _BATCH_DEFINITION.get_batch({"dataframe": frame})
        results = batch.validate(suite, result_format="BASIC").results
    return [_summarise(result) for result in results]


def _summarise(result: ExpectationValidationResult) -> ExpectationResult:
    config = result.expectation_config
    assert config is not None
    observed_value = result.result.get("observed_value")
    return ExpectationResult(
        expectation=config.type,
        column=str(config.kwargs.get("column", "")),
        success=bool(result.success),
        mostly=config.kwargs.get("mostly", 1.0),
        unexpected_count=result.result.get("unexpected_count"),
        unexpected_percent=result.result.get("unexpected_percent"),
        aggregate=observed_value if isinstance(observed_value, int | float) else None,
    )
