"""Two tables, no store: every univariate statistic, and a verdict for each column."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from driftloop.core.alarms.two_sample import two_sample_rows
from driftloop.core.data import values
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.results import MetricRow
from driftloop.core.profiling import column_types
from driftloop.core.profiling.column_scan import ColumnScan, choose_schema, scan_columns
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.sample import SAMPLE_ROWS, Sample, sample_rows
from driftloop.core.statistics import statistic_set
from driftloop.core.statistics.base import WindowData
from driftloop.core.statistics.registry import UNIVARIATE
from driftloop.errors import InputError, nearest
from driftloop.pipeline.scanning.streaming import rechunk

# The checks that need only features.
MULTIVARIATE = (
    "correlations",
    "associations",
    "hdddm",
    "domain_classifier",
    "autoencoder",
    "isolation_forest",
    "clusters",
    "novelty",
)


SHOWN = ("psi", "js", "ks", "mean_change_pct", "missing_rate")
_WORST_FIRST = ("alert", "warning", "not_evaluated", "ok")
_DRAWN = 60


class _Side(NamedTuple):
    names: list[str]
    read: Callable[[list[str]], Iterable[pa.Table]]  # columns under the names given; those that it lacks are left out
    untyped: Callable[[str], bool]


class CompareResult(NamedTuple):
    rows: list[MetricRow]
    reference: Reference
    profile: Profile

    def columns(self) -> list[dict[str, Any]]:
        """Each column's verdict and metrics, worst first."""
        found: dict[str, dict[str, Any]] = defaultdict(dict)
        for row in (row for row in self.rows if row.column_name):
            chart_result = {"column": row.column_name, "status": row.status, "reason": row.reason}
            found[row.column_name] |= chart_result if row.metric == "verdict" else {row.metric: row.value}
        return sorted(found.values(), key=lambda one: (_WORST_FIRST.index(one["status"]), -(one.get("psi") or 0)))

    def detectors(self) -> list[MetricRow]:
        return [row for row in self.rows if not row.column_name]

    def html(self, title: str) -> str:
        from driftloop.report import charts, render

        columns = self.columns()
        drawn = [one for one in columns if one["column"] in self.reference.schema.index][:_DRAWN]
        return render(
            "compare", title=title, columns=columns, shown=SHOWN, detectors=self.detectors(),
            rows=(self.profile.rows[0], self.reference.profile.rows[0]),
            distributions=[(one, charts.distribution(self.reference, self.profile, one["column"])) for one in drawn],
        )  # fmt: skip


def compare(
    reference: Any, current: Any, *, categorical: Sequence[str] = (), bins: int = 10, min_effect: float = 0.1,
    decimal: str | None = None, checks: Sequence[str] = (),
) -> pd.DataFrame:  # fmt: skip
    """Compare two pandas, Polars or Arrow tables, or two files.

    Returns rows as in `v_metrics`, and for each column one with the metric `chart_result`. `checks` adds
    multivariate detectors.
    """
    rows = comparison(reference, current, categorical, bins, decimal, checks, min_effect).rows
    numeric = ("value", "p_value", "standard_error", "center", "lower_limit", "upper_limit")
    return pd.DataFrame(rows, columns=list(MetricRow._fields)).astype(dict.fromkeys(numeric, float))


def comparison(
    reference: Any,
    current: Any,
    categorical: Sequence[str],
    bins: int,
    decimal: str | None,
    checks: Sequence[str],
    min_effect: float = 0.1,
) -> CompareResult:
    if not 2 <= bins <= 200:
        raise InputError(f"bins is {bins}; choose from 2 to 200")
    for name in checks:
        if name not in MULTIVARIATE:
            raise InputError(f"compare has no check {name!r}. {nearest(name, MULTIVARIATE)}")
    with ExitStack() as stack:
        usual, other = _side(reference, "reference", decimal, stack), _side(current, "current", decimal, stack)
        return _rows(usual, other, categorical, bins, checks, min_effect)


def _rows(
    usual: _Side, current: _Side, categorical: Sequence[str], bins: int, checks: Sequence[str], min_effect: float
) -> CompareResult:
    column_types.check_width(len(usual.names))
    for name in categorical:
        if name not in usual.names:
            raise InputError(
                f"categorical names {name!r}, but the reference has no such column. {nearest(name, usual.names)}"
            )
    chunks = rechunk(usual.read(usual.names))
    first = next(chunks, None)
    if first is None:
        raise InputError("the reference has no rows; give one that has")
    names = [name for name in usual.names if values.is_scalar(first.table[name].type)]
    shared = values.match_names(names, current.names)
    if not shared:
        raise InputError(
            f"the two sides share no column of numbers or text; the reference has {', '.join(usual.names[:10])}"
        )
    found = [_column(name, first, name in categorical, usual.untyped(name)) for name in names]
    rows = scan_columns(found, chain([first], chunks))
    schema = choose_schema(found, bins)

    def observe(parts: Iterable[Chunk], size: int) -> WindowData:
        whole, sample = Profile.empty(schema), None
        for chunk in parts:
            whole = whole.merge(Profile.of(schema, chunk))
            if checks:
                more = Sample.of(chunk.table, size, names)
                sample = sample.merge(more) if sample else more
        return WindowData(whole, Chunk(sample.rows) if sample else Chunk.empty())

    # A reference that fits one chunk is already decoded and sorted.
    known = observe([first] if rows == len(first) else rechunk(usual.read(names)), sample_rows(len(names)))
    reference = Reference(schema, known.profile)
    fitted = statistic_set.fit([*UNIVARIATE, *checks], reference, known.sample)
    observed = observe(rechunk(current.read(names)), min(SAMPLE_ROWS, rows))
    results = two_sample_rows(reference, fitted, observed, min_effect)
    results = [
        row._replace(status="alert", reason="the column is absent")
        if row.metric == "verdict" and row.column_name not in shared
        else row
        for row in results
    ]
    left_out = {name: "it holds neither numbers nor text" for name in usual.names if name not in schema.index}
    matched = set(values.match_names(usual.names, current.names).values())
    left_out |= {name: "the reference has no such column" for name in current.names if name not in matched}
    results += [
        MetricRow("", name, "verdict", None, status="not_evaluated", reason=why) for name, why in left_out.items()
    ]
    return CompareResult(results, reference, observed.profile)


def _column(name: str, first: Chunk, categorical: bool, untyped: bool) -> ColumnScan:
    numeric = not categorical and column_types.is_numeric(first.table[name], untyped)
    identifier = not (categorical or numeric) and column_types.is_identifier(first.table[name], numeric)
    return ColumnScan(name, "identifier" if identifier else "feature", numeric)


def _side(data: Any, title: str, decimal: str | None, stack: ExitStack) -> _Side:
    if isinstance(data, str | PathLike):
        from driftloop.warehouse.engines.duckdb import DuckDB
        from driftloop.warehouse.table import Table

        engine = DuckDB(None, "UTC")
        stack.callback(engine.close)
        file = Table.of_files(engine, Path(data), decimal)
        return _Side(file.names, file.read, file.is_untyped)
    table, mixed = _arrow(data, title)

    def read(names: list[str]) -> Iterator[pa.Table]:
        found = values.match_names(names, table.column_names)
        yield table.select(list(found.values())).rename_columns(list(found))

    return _Side(table.column_names, read, mixed.__contains__)


def _arrow(data: Any, title: str) -> tuple[pa.Table, set[str]]:
    """The table, and its columns that mix numbers with text."""
    mixed = set()
    if isinstance(data, pd.DataFrame):
        arrays = []
        for name, column in data.items():
            try:
                # NaN needs no mask: it counts as missing either way.
                arrays.append(
                    pa.array(column.to_numpy()) if column.dtype == "float64" else pa.array(column, from_pandas=True)
                )
            except (pa.ArrowException, OverflowError):
                arrays.append(pa.array(column.astype("str"), from_pandas=True))
                mixed.add(str(name))
        table = pa.table(arrays, names=[str(name) for name in data.columns])
    else:
        try:
            table = pa.table(data)
        except (TypeError, ValueError):
            raise InputError(
                f"{title} is a {type(data).__name__}; give a pandas, Polars or Arrow table, or a path"
            ) from None
    if len(set(table.column_names)) < table.num_columns:
        twice = next(name for name in table.column_names if table.column_names.count(name) > 1)
        raise InputError(f"{title} has two columns named {twice!r}; rename one")
    return table, mixed
