"""Runs the generated suite on the samples of a few windows, and stores the results in v_suite_results.

The results are evidence for people, and decide nothing. So a failure here is logged, and the run carries on.
Both entry points are for a caller that holds the monitor's lock.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import Window
from driftloop.errors import first_line
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import to_frame
from driftloop.pipeline.generated_suite import describe_columns, suite_columns
from driftloop.pipeline.scanning.scanner import WindowScanner
from driftloop.store.records import ProfileRecord
from driftloop.store.suite_results import SuiteResultRow

if TYPE_CHECKING:
    from driftloop.quality.runner import ExpectationResult

logger = logging.getLogger(__name__)
# Great Expectations takes about 10 ms for each column, so this keeps a window to about half a second.
MAX_COLUMNS = 50


def record_newest_window(context: RunContext, window: Window, baseline_number: int, sample: pa.Table) -> None:
    """Run the suite on the sample of the newest window that the profile step has just stored."""
    with _failure_logged(context):
        baseline = context.store.baselines.load(baseline_number).baseline
        _record(context, window, baseline, _choose_columns(context, baseline), sample)


def record_fault_windows(context: RunContext, since: datetime) -> None:
    """Run the suite on a new sample of each window, from `since` on, in which a data fault opened.

    A window is skipped if it is empty, or if its results already cover the columns to blame.
    """
    with _failure_logged(context):
        blamed_columns = _blamed_columns_by_window(context, since)
        if not blamed_columns:
            return
        for record in context.store.measurements.profiled_since(min(blamed_columns)):
            if record.window_start in blamed_columns and record.row_count:
                _record_fault_window(context, record, blamed_columns[record.window_start])


@contextmanager
def _failure_logged(context: RunContext) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Great Expectations raises many unrelated types
        logger.warning("%s: the generated suite could not be run: %s", context.monitor.name, first_line(error))


def _blamed_columns_by_window(context: RunContext, since: datetime) -> dict[datetime, list[str]]:
    """The windows in which a data fault opened, by their start, with the columns that the faults blame."""
    columns: dict[datetime, list[str]] = defaultdict(list)
    for incident in context.store.incidents.all():
        if incident.kind == "data_fault" and incident.opened_window >= since and incident.resolution != "withdrawn":
            columns[incident.opened_window] += incident.columns
    return columns


def _record_fault_window(context: RunContext, record: ProfileRecord, blamed_columns: list[str]) -> None:
    baseline = context.store.baselines.load(record.baseline).baseline
    columns = _choose_columns(context, baseline, blamed_columns)
    checked = context.store.suite_results.checked_columns(record.window_start)
    if checked and checked.issuperset(name for name in columns if name in blamed_columns):
        return
    scanner = WindowScanner(context.sources.log, baseline.reference.schema, reader=None, extra_columns=columns)
    (scan,) = scanner.scan([record.window], baseline.typical_rows)
    has_all_rows = scan.profile is not None and scan.profile.rows[0] >= record.row_count
    if has_all_rows and scan.sample_rows is not None:
        _record(context, record.window, baseline, columns, scan.sample_rows)


def _choose_columns(context: RunContext, baseline: Baseline, blamed: Sequence[str] = ()) -> list[str]:
    """At most MAX_COLUMNS: those blamed for a fault, the outputs and the label, then the most influential inputs."""
    covered = suite_columns(context.sources.log, baseline)
    by_influence = sorted(covered, key=lambda name: baseline.influence.get(name, 0.0), reverse=True)
    by_priority = dict.fromkeys([*blamed, *baseline.target.columns, *by_influence])
    covered_names = set(covered)
    return [name for name in by_priority if name in covered_names][:MAX_COLUMNS]


def _record(context: RunContext, window: Window, baseline: Baseline, columns: list[str], sample: pa.Table) -> None:
    # Both import Great Expectations.
    from driftloop.quality.generated import build_suite
    from driftloop.quality.runner import run_suite

    log = context.sources.log
    # A sample names its columns as the monitor does.
    raw_columns = {name: replace(raw, name=name) for name, raw in describe_columns(log, columns).items()}
    suite = build_suite(context.monitor.name, baseline, raw_columns)
    frame = to_frame(sample.select([name for name in sample.column_names if name in raw_columns]), log)
    rows = [_to_row(result, frame, sample.num_rows) for result in run_suite(suite, frame)]
    context.store.suite_results.save(window.start, rows)


def _to_row(result: "ExpectationResult", frame: pd.DataFrame, sample_size: int) -> SuiteResultRow:
    has_share = result.unexpected_percent is not None
    return SuiteResultRow(
        column_name=result.column,
        expectation=result.expectation,
        success=result.success,
        sample_size=sample_size,
        unexpected_count=result.unexpected_count,
        observed=None if result.unexpected_percent is None else result.unexpected_percent / 100,
        tolerance=round(1 - result.mostly, 3) if has_share else None,
        reason=None if result.success or has_share else _reason_without_count(result.column, frame),
    )


def _reason_without_count(column: str, frame: pd.DataFrame) -> str:
    """Why an expectation failed without testing any row. Great Expectations' own message may quote a row's value."""
    return f"the column's type is {frame[column].dtype}" if column in frame else "the column is absent"
