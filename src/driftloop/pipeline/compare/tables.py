"""Profiles a reference table and a current one, and tests each column for a difference."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from driftloop.core.alarms.two_sample import two_sample_rows
from driftloop.core.data import values
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.results import MetricRow
from driftloop.core.profiling.columns import calendar
from driftloop.core.profiling.columns.base import ColumnScan, InspectedRows
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.registry import infer_kind
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.sample import SAMPLE_ROWS, Sampler, reference_sample_rows
from driftloop.core.profiling.schema import ProfileSchema, check_width
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.base import WindowData
from driftloop.errors import InputError, nearest
from driftloop.pipeline.compare.inputs import InputTable, open_input
from driftloop.pipeline.scanning.streaming import peek, rechunk, scan_chunks

_MIN_BINS, _MAX_BINS = 2, 200
_NUMERIC_FIELDS = ("value", "p_value", "standard_error", "center", "lower_limit", "upper_limit")
_NAMES_IN_MESSAGE = 10


class CompareResult(NamedTuple):
    """The result rows, with both sides' profiles for drawing them."""

    rows: list[MetricRow]
    reference: Reference
    profile: Profile


def compare(
    reference: Any,
    current: Any,
    *,
    categorical: Sequence[str] = (),
    bins: int = 10,
    min_effect: float = 0.1,
    decimal: str | None = None,
    checks: Sequence[str] = (),
) -> pd.DataFrame:
    """Compare two pandas, Polars or Arrow tables, or two files.

    Returns rows as in `v_metrics`, and for each column one with the metric `verdict`. `checks` adds
    multivariate detectors.
    """
    rows = comparison(reference, current, categorical, bins, decimal, checks, min_effect).rows
    return pd.DataFrame(rows, columns=list(MetricRow._fields)).astype(dict.fromkeys(_NUMERIC_FIELDS, float))


def comparison(
    reference: Any,
    current: Any,
    categorical: Sequence[str],
    bins: int,
    decimal: str | None,
    checks: Sequence[str],
    min_effect: float = 0.1,
) -> CompareResult:
    """As `compare`, with the profiles too."""
    if not _MIN_BINS <= bins <= _MAX_BINS:
        raise InputError(f"bins is {bins}; choose from {_MIN_BINS} to {_MAX_BINS}")
    for name in checks:
        if name not in registry.MULTIVARIATE:
            raise InputError(f"compare has no check {name!r}. {nearest(name, registry.MULTIVARIATE)}")
    with (
        open_input(reference, "reference", decimal) as reference_table,
        open_input(current, "current", decimal) as current_table,
    ):
        schema, reference_chunks, current_chunks = _fit_schema(reference_table, current_table, categorical, bins)
        # Only multivariate checks look at rows.
        reference_data = _profile(schema, reference_chunks, reference_sample_rows(len(schema.index)) if checks else 0)
        sample_rows = min(SAMPLE_ROWS, int(reference_data.profile.rows[0])) if checks else 0
        current_data = _profile(schema, current_chunks, sample_rows)
        profiled = Reference(schema, reference_data.profile)
        fitted = statistic_set.fit([*registry.UNIVARIATE, *checks], profiled, reference_data.sample)
        rows = two_sample_rows(profiled, fitted, current_data, min_effect)
        rows = _with_unmatched_columns(rows, schema, reference_table.names, current_table.names)
    return CompareResult(rows, profiled, current_data.profile)


def _fit_schema(
    reference: InputTable, current: InputTable, categorical: Sequence[str], bins: int
) -> tuple[ProfileSchema, Iterable[Chunk], Iterable[Chunk]]:
    """The first pass over the reference. Returns its schema, its chunks for the second, and the current table's."""
    check_width(len(reference.names))
    for name in categorical:
        if name not in reference.names:
            hint = nearest(name, reference.names)
            raise InputError(f"categorical names {name!r}, but the reference has no such column. {hint}")
    first, chunks = peek(rechunk(reference.read(reference.names)))
    if first is None:
        raise InputError("the reference has no rows; give one that has")
    names = [name for name in reference.names if values.is_scalar(first.table[name].type)]
    if not values.match_names(names, current.names):
        shown = ", ".join(reference.names[:_NAMES_IN_MESSAGE])
        raise InputError(f"the two sides share no column of numbers or text; the reference has {shown}")
    current_first, current_chunks = peek(rechunk(current.read(names)))
    inspected = InspectedRows(first, other_table=current_first)
    untyped = set(filter(reference.is_untyped, names))
    scans = first.map_columns(lambda name: _start_scan(name, inspected, name in categorical, name in untyped), names)
    row_count = scan_chunks(scans, chunks)
    for scan in scans:
        if scan.role == "feature":
            scan.calendar = calendar.part_between_tables(scan, current_first or Chunk.empty())
    # A reference that fits one chunk is already decoded and sorted.
    second_pass = [first] if row_count == len(first) else rechunk(reference.read(names))
    return ProfileSchema.fit(scans, bins), second_pass, current_chunks


def _start_scan(name: str, inspected: InspectedRows, is_categorical: bool, untyped: bool) -> ColumnScan:
    if is_categorical:
        return CategoricalColumn.start_scan(name, "feature")
    kind = infer_kind(inspected.chunk.table[name], untyped)
    return kind.start_scan(name, "identifier" if kind.looks_like_identifier(name, inspected) else "feature")


def _profile(schema: ProfileSchema, chunks: Iterable[Chunk], sample_rows: int) -> WindowData:
    """One side's profile, and a sample of up to that many of its rows."""
    sampler = Sampler(sample_rows, list(schema.index))
    profile = Profile.of_chunks(schema, sampler.passing(chunks) if sample_rows else chunks)
    return WindowData(profile, Chunk(sampler.rows))


def _with_unmatched_columns(
    rows: list[MetricRow], schema: ProfileSchema, reference_names: list[str], current_names: list[str]
) -> list[MetricRow]:
    """Give a verdict to each column that one side lacks, or that cannot be compared."""
    in_both = values.match_names(schema.index, current_names)
    rows = [
        row._replace(status="alert", reason="the column is absent")
        if row.metric == "verdict" and row.column_name not in in_both
        else row
        for row in rows
    ]
    matched = set(values.match_names(reference_names, current_names).values())
    reasons = {name: "it holds neither numbers nor text" for name in reference_names if name not in schema.index}
    reasons |= {name: "the reference has no such column" for name in current_names if name not in matched}
    for name, reason in reasons.items():
        rows.append(MetricRow("", name, "verdict", None, status="not_evaluated", reason=reason))
    return rows
