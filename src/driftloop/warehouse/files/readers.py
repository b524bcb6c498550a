"""Parquet, CSV and JSON Lines files as DuckDB relations."""

import glob
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from driftloop.errors import InputError
from driftloop.warehouse.engines.duckdb import DuckDB, sql_text
from driftloop.warehouse.files import csv_layout

_FORMATS = {
    ".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "csv", ".txt": "csv",
    ".jsonl": "json", ".ndjson": "json", ".json": "json",
}  # fmt: skip


class Relation(NamedTuple):
    sql: str
    untyped: frozenset[str] | None = frozenset()  # columns whose text may be numbers; None for all


def relation(engine: DuckDB, pattern: Path, decimal: str | None) -> Relation:
    paths = _paths(pattern)
    formats = {_format(path) for path in paths}
    if len(formats) > 1 or None in formats:
        raise InputError(f"{pattern} must name files of one kind, ending in one of {', '.join(_FORMATS)}; narrow it")
    if formats == {"parquet"}:
        return _parquet(engine, paths)
    return _json(engine, paths) if formats == {"json"} else _csv(engine, paths, decimal)


def _format(path: Path) -> str | None:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _paths(pattern: Path) -> list[Path]:
    if pattern.is_file():
        paths = [pattern]
    elif pattern.is_dir():
        paths = [path for path in pattern.rglob("*") if _format(path) and not path.name.startswith((".", "_"))]
    else:
        # Brackets in the name of a folder that exists are part of its name.
        root = next(parent for parent in pattern.absolute().parents if parent.is_dir())
        found = glob.glob(str(pattern.absolute().relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        paths = [root / name for name in found]
    if not (paths := sorted(path for path in paths if path.is_file())):
        raise InputError(
            f"no file matches {pattern}; check the path (in a monitor, it is relative to the monitor's file)"
        )
    if not (filled := [path for path in paths if path.stat().st_size]):
        raise InputError(f"{pattern} is empty; give a file with rows in it")
    return filled


def _list(paths: list[Path]) -> str:
    return f"[{', '.join(sql_text(glob.escape(str(path))) for path in paths)}]"


def _struct(types: dict[str, str]) -> str:
    return "{" + ", ".join(f"{sql_text(name)}: {sql_text(kind)}" for name, kind in types.items()) + "}"


def _parquet(engine: DuckDB, paths: list[Path]) -> Relation:
    """A column that is text in one file is read as text from all, so its type then says nothing."""
    clashes = f"SELECT name FROM parquet_schema({_list(paths)}) GROUP BY name HAVING COUNT(DISTINCT type) > 1"
    untyped = [name for batch in engine.stream(clashes) for name in batch[0].to_pylist()] if len(paths) > 1 else []
    return Relation(f"read_parquet({_list(paths)}, union_by_name = true)", frozenset(untyped))


def _json(engine: DuckDB, paths: list[Path]) -> Relation:
    """JSON has no times, so DuckDB's guesses at them are put back to text, for one rule to read."""
    found = (
        f"(DESCRIBE SELECT * FROM read_json({_list(paths)}, sample_size = -1, maximum_sample_files = -1, "
        "maximum_depth = 2, records = true, map_inference_threshold = -1))"
    )
    described = pa.Table.from_batches(engine.stream(f"SELECT column_name, column_type FROM {found}")).to_pydict()
    types = dict(zip(*described.values(), strict=True))
    kept = ("DOUBLE", "BIGINT", "UBIGINT", "BOOLEAN")
    columns = {
        name: kind if kind in kept or kind.endswith("]") or "(" in kind else "VARCHAR" for name, kind in types.items()
    }
    mixed = frozenset(name for name, kind in types.items() if kind in ("JSON", "HUGEINT", "VARCHAR"))
    return Relation(f"read_json({_list(paths)}, columns = {_struct(columns)}, records = true)", mixed)


def _csv(engine: DuckDB, paths: list[Path], decimal: str | None) -> Relation:
    """Read as text: one stray word in a new file must not retype a column's whole history."""
    alike = defaultdict(list)
    for path in paths:
        alike[csv_layout.inspect(path, decimal)].append(path)
    parts = []
    for layout, files in alike.items():
        names = {name: engine.quote(name) for name in layout.names if name not in layout.blank}
        values = [f"{layout.plain_number(name, sql)} AS {sql}" for name, sql in names.items()]
        first, *others = names.values()
        parts.append(
            f"SELECT {', '.join(values)} FROM read_csv({_list(files)}, auto_detect = false, header = true, "
            f"delim = {sql_text(layout.separator)}, quote = '\"', escape = '\"', skip = {layout.skip}, "
            f"columns = {_struct(dict.fromkeys(layout.names, 'VARCHAR'))}, hive_partitioning = false, "
            f"strict_mode = {not layout.mixed}, null_padding = {layout.padded}, parallel = {not layout.padded}) "
            + (f"WHERE COALESCE(NULLIF(TRIM({first}), ''), {', '.join(others)}) IS NOT NULL" if others else "")
        )
    return Relation(f"({' UNION ALL BY NAME '.join(parts)})", None)
