"""SQL that makes DuckDB read Parquet, CSV and JSON Lines files as one table."""

import glob
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from driftloop.errors import InputError
from driftloop.warehouse.engines.duckdb import DuckDB, string_literal
from driftloop.warehouse.files.csv_layout import CsvLayout, detect_layout
from driftloop.warehouse.files.csv_numbers import plain_number_sql

_FORMAT_OF_SUFFIX = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
}
# Of the types that DuckDB infers from JSON: those that JSON itself has, and those that may hide numbers.
_JSON_SCALAR_TYPES = ("DOUBLE", "BIGINT", "UBIGINT", "BOOLEAN")
_JSON_UNTYPED_TYPES = ("JSON", "HUGEINT", "VARCHAR")


class FileRelation(NamedTuple):
    """SQL that can follow FROM, and which of its columns are read as text though they may hold numbers."""

    sql: str
    untyped_columns: frozenset[str] = frozenset()
    all_text: bool = False


def read_files(engine: DuckDB, pattern: Path, decimal: str | None) -> FileRelation:
    """The relation over a file, a folder or a glob. `decimal` is a CSV's decimal mark, or None to detect it."""
    paths = _find_files(pattern)
    formats = {_format_of(path) for path in paths}
    if formats == {"parquet"}:
        return _read_parquet(engine, paths)
    if formats == {"json"}:
        return _read_json(engine, paths)
    if formats == {"csv"}:
        return _read_csv(engine, paths, decimal)
    raise InputError(
        f"{pattern} must name files of one kind, ending in one of {', '.join(_FORMAT_OF_SUFFIX)}; narrow it"
    )


def _format_of(path: Path) -> str | None:
    uncompressed = Path(path.name.lower().removesuffix(".gz"))
    return _FORMAT_OF_SUFFIX.get(uncompressed.suffix)


def _find_files(pattern: Path) -> list[Path]:
    """The files that match and are not empty, in order. There is at least one."""
    files = sorted(path for path in _expand(pattern) if path.is_file())
    if not files:
        raise InputError(
            f"no file matches {pattern}; check the path (in a monitor, it is relative to the monitor's file)"
        )
    non_empty = [path for path in files if path.stat().st_size]
    if not non_empty:
        raise InputError(f"{pattern} is empty; give a file with rows in it")
    return non_empty


def _expand(pattern: Path) -> list[Path]:
    if pattern.is_file():
        return [pattern]
    if pattern.is_dir():
        return [path for path in pattern.rglob("*") if _format_of(path) and not path.name.startswith((".", "_"))]
    # Brackets in the name of a folder that exists are part of its name, so the glob starts below it.
    root = next(parent for parent in pattern.absolute().parents if parent.is_dir())
    matches = glob.glob(str(pattern.absolute().relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / match for match in matches]


def _read_parquet(engine: DuckDB, paths: list[Path]) -> FileRelation:
    """Files are matched by column name. A column that is text in one is read as text from all, and so is untyped."""
    files = _list_literal(paths)
    untyped = []
    if len(paths) > 1:
        type_clashes = f"SELECT name FROM parquet_schema({files}) GROUP BY name HAVING COUNT(DISTINCT type) > 1"
        for batch in engine.stream(type_clashes):
            untyped += batch["name"].to_pylist()
    return FileRelation(f"read_parquet({files}, union_by_name = true)", frozenset(untyped))


def _read_json(engine: DuckDB, paths: list[Path]) -> FileRelation:
    """JSON has no times, so DuckDB's guesses at them are put back to text, to be parsed as a CSV's are."""
    files = _list_literal(paths)
    describe = (
        f"DESCRIBE SELECT * FROM read_json({files}, sample_size = -1, maximum_sample_files = -1, "
        "maximum_depth = 2, records = true, map_inference_threshold = -1)"
    )
    description = pa.Table.from_batches(engine.stream(f"SELECT column_name, column_type FROM ({describe})"))
    inferred = {row["column_name"]: row["column_type"] for row in description.to_pylist()}
    types = {name: _json_column_type(sql_type) for name, sql_type in inferred.items()}
    untyped = frozenset(name for name, sql_type in inferred.items() if sql_type in _JSON_UNTYPED_TYPES)
    return FileRelation(f"read_json({files}, columns = {_struct_literal(types)}, records = true)", untyped)


def _json_column_type(inferred: str) -> str:
    is_nested = inferred.endswith("]") or "(" in inferred
    return inferred if is_nested or inferred in _JSON_SCALAR_TYPES else "VARCHAR"


def _read_csv(engine: DuckDB, paths: list[Path], decimal: str | None) -> FileRelation:
    """Every column is read as text, so that one stray word in a new file does not retype a column's whole history."""
    paths_by_layout = defaultdict(list)
    for path in paths:
        paths_by_layout[detect_layout(path, decimal)].append(path)
    selects = [_select_csv(engine, same_layout, layout) for layout, same_layout in paths_by_layout.items()]
    return FileRelation(f"({' UNION ALL BY NAME '.join(selects)})", all_text=True)


def _select_csv(engine: DuckDB, paths: list[Path], layout: CsvLayout) -> str:
    """A SELECT over files of one layout, with numbers written plainly and without blank rows or columns."""
    columns = {name: engine.quote(name) for name in layout.names if name not in layout.blank_columns}
    values = []
    for name, column in columns.items():
        value = plain_number_sql(column, layout.decimal) if name in layout.formatted_columns else column
        values.append(f"{value} AS {column}")
    options = (
        f"auto_detect = false, header = true, delim = {string_literal(layout.separator)}, "
        f"quote = '\"', escape = '\"', skip = {layout.rows_before_header}, "
        f"columns = {_struct_literal(dict.fromkeys(layout.names, 'VARCHAR'))}, hive_partitioning = false, "
        f"strict_mode = {not layout.has_mixed_line_ends}, "
        f"null_padding = {layout.has_lines_of_spaces}, parallel = {not layout.has_lines_of_spaces}"
    )
    first, *others = columns.values()
    not_blank = f"WHERE COALESCE(NULLIF(TRIM({first}), ''), {', '.join(others)}) IS NOT NULL" if others else ""
    return f"SELECT {', '.join(values)} FROM read_csv({_list_literal(paths)}, {options}) {not_blank}"


def _list_literal(paths: list[Path]) -> str:
    """The paths as a DuckDB list, escaped since DuckDB reads each as a glob."""
    return f"[{', '.join(string_literal(glob.escape(str(path))) for path in paths)}]"


def _struct_literal(types: dict[str, str]) -> str:
    entries = [f"{string_literal(name)}: {string_literal(sql_type)}" for name, sql_type in types.items()]
    return "{" + ", ".join(entries) + "}"
