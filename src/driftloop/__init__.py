"""Drift monitoring for ML models."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftloop.pipeline.compare import compare

__all__ = ["compare"]

# Both libraries read these as they are imported, and report usage unless told not to.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")


def __getattr__(name: str) -> Any:
    # Resolved late so that parsing DAGs and `--help` never import NumPy.
    if name == "compare":
        from driftloop.pipeline.compare import compare

        return compare
    raise AttributeError(f"module 'driftloop' has no attribute {name!r}")
