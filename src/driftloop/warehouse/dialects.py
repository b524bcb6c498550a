"""Column stores. SQL for them is written once, in DuckDB's dialect, and SQLGlot gives each its own."""

import re
from datetime import datetime
from functools import lru_cache

import pyarrow as pa

from driftloop.errors import InputError
from driftloop.warehouse.engines.base import Engine, Stamp

HASHES = 2**40
# SQL has no standard hash. Each gives a whole number below HASHES, from `{values}` or from their `{text}`.
_HASHES = {
    "duckdb": "hash({values}) % {size}",
    "spark": "pmod(xxhash64({values}), {size})",
    "databricks": "pmod(xxhash64({values}), {size})",
    "clickhouse": "modulo(sipHash64(tuple({values})), {size})",
    "snowflake": "ABS(MOD(HASH({values}), {size}))",
    "bigquery": "ABS(MOD(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({values}))), {size}))",
    "redshift": "STRTOL(LEFT(MD5({text}), 10), 16)",
    "trino": "ABS(MOD(FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8({text}))), {size}))",
}


def transpile(dialect: str, sql: str, **native: str) -> str:
    """Each keyword names a word in `sql` that stands for text already in that dialect, such as the user's query."""
    translated = _translate(dialect, sql)
    return re.sub(rf"\b({'|'.join(native)})\b", lambda found: native[found[0]], translated) if native else translated


@lru_cache(maxsize=256)
def _translate(dialect: str, sql: str) -> str:
    if dialect == "duckdb":
        return sql
    import sqlglot

    translated = sqlglot.transpile(sql, read="duckdb", write=dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)[0]
    if dialect in ("snowflake", "redshift"):  # where a literal is a fixed-point number of at most 38 digits
        return re.sub(r"\b\d\.\d+e[+-]\d+\b", r"CAST('\g<0>' AS DOUBLE PRECISION)", translated)
    # ClickHouse's plain variance loses its digits when the mean is far from zero.
    return translated.replace("varPop(", "varPopStable(")


def row_hash(dialect: str, values: list[str]) -> str:
    text = " || '|' || ".join(transpile(dialect, "COALESCE(CAST(dl_x AS TEXT), '')", dl_x=value) for value in values)
    return _HASHES[dialect].format(values=", ".join(values), text=text, size=HASHES)


class ColumnStore(Engine):
    """The parts of a log's query that differ by dialect."""

    dialect: str
    pushes_down = True

    def quote(self, name: str) -> str:
        if self.dialect == "snowflake" and re.fullmatch("[a-z_][a-z0-9_$]*", name):
            name = name.upper()  # as it was stored; SQLAlchemy shows such names in lower case
        return _translate(self.dialect, super().quote(name))

    def double(self, sql: str) -> str:
        return transpile(self.dialect, "CAST(dl_x AS DOUBLE)", dl_x=sql)

    def text(self, sql: str) -> str:
        return transpile(self.dialect, "CAST(dl_x AS TEXT)", dl_x=sql)

    def literal(self, moment: datetime) -> str:
        kind = "TIMESTAMPTZ" if moment.tzinfo else "TIMESTAMP"
        return transpile(self.dialect, f"CAST(dl_x AS {kind})", dl_x=f"'{moment.isoformat(' ')}'")

    def stamp(self, sql: str, name: str, head: pa.ChunkedArray, spelling: str | None) -> Stamp:
        if not (pa.types.is_timestamp(head.type) or pa.types.is_date(head.type)):
            raise InputError(f"column {name!r} holds {head.type}, not times; give source.query and convert it there")
        return super().stamp(sql, name, head, spelling)
