"""Runs a Great Expectations suite on a DataFrame, in memory and in silence."""

import logging
import warnings
from typing import Any

import pandas as pd

logging.getLogger("great_expectations").setLevel(logging.ERROR)

import great_expectations as gx  # noqa: E402
from great_expectations.data_context.types.base import (  # noqa: E402
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

__all__ = ["gx", "validate"]


def _batches() -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    return (
        context.data_sources.add_pandas("driftloop")
        .add_dataframe_asset("rows")
        .add_batch_definition_whole_dataframe("all")
    )


# Made on import, since even building a suite needs a context.
_BATCHES = _batches()


def validate(frame: pd.DataFrame, suite: Any, result_format: str) -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        return list(_BATCHES.get_batch({"dataframe": frame}).validate(suite, result_format=result_format).results)
