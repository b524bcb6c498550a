"""Drift monitoring for ML models."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftloop.pipeline.compare import compare

__all__ = ["compare"]

# MLflow and Great Expectations read these as they are imported, and report usage unless told not to.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


def __getattr__(name: str) -> object:
    """Import `compare` on first use, so that parsing DAGs and `--help` never load NumPy."""
    if name == "compare":
        from driftloop.pipeline.compare import compare

        return compare
    raise AttributeError(f"module 'driftloop' has no attribute {name!r}")
