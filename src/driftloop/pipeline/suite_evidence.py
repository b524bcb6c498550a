"""Runs the generated suite on windows' samples. The results are evidence for people, and decide nothing."""

from datetime import datetime

import pyarrow as pa

from driftloop.core.data.windows import Window
from driftloop.pipeline.context import RunContext


def record_newest_window(context: RunContext, window: Window, baseline_number: int, sample: pa.Table) -> None:
    """Run the suite on the sample of the newest window that the profile step has just stored."""


def record_fault_windows(context: RunContext, since: datetime) -> None:
    """Run the suite on each window from `since` on in which a data fault opened, unless it has results."""
