"""Reads windows' samples again for the user's suite, which needs raw values, so that no row is ever stored."""

from collections.abc import Iterator

import pyarrow as pa

from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import Window
from driftloop.pipeline.scanning.scanner import WindowScanner
from driftloop.warehouse.prediction_log import PredictionLog


def read_samples(log: PredictionLog, baseline: Baseline, windows: list[Window]) -> Iterator[pa.Table | None]:
    """Each window's sample, with every column of the logs, or None if it has no rows."""
    columns = [*baseline.target.columns, *(name for table in log.tables for name in table.names)]
    scanner = WindowScanner(log, baseline.reference.schema, extra_columns=columns, samples_only=True)
    return (scan.sample_rows for scan in scanner.scan(windows, baseline.typical_rows))
