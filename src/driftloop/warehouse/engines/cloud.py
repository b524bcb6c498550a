"""Cloud warehouses: column stores that are reached through their SQLAlchemy drivers."""

import re

import pyarrow as pa

from driftloop.core.data.values import is_text
from driftloop.warehouse.engines.base import TypedValue
from driftloop.warehouse.engines.column_store import HASH_RANGE, ColumnStore, with_null_flags
from driftloop.warehouse.engines.sqlalchemy import SQLAlchemyEngine


class Snowflake(ColumnStore, SQLAlchemyEngine):
    """Snowflake, at a snowflake:// URL."""

    dialect = "snowflake"

    def row_hash(self, values: list[str]) -> str:
        return f"ABS(MOD(HASH({', '.join(values)}), {HASH_RANGE}))"

    def translate(self, sql: str) -> str:
        return _cast_float_literals(super().translate(sql))

    def quote(self, name: str) -> str:
        # Snowflake stores an unquoted name in upper case, and SQLAlchemy shows it in lower case.
        was_unquoted = re.fullmatch("[a-z_][a-z0-9_$]*", name)
        return super().quote(name.upper() if was_unquoted else name)


class BigQuery(ColumnStore, SQLAlchemyEngine):
    """Google BigQuery, at a bigquery:// URL."""

    dialect = "bigquery"

    def row_hash(self, values: list[str]) -> str:
        return f"ABS(MOD(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({', '.join(values)}))), {HASH_RANGE}))"


class Redshift(ColumnStore, SQLAlchemyEngine):
    """Amazon Redshift, at a redshift:// URL."""

    dialect = "redshift"

    def row_hash(self, values: list[str]) -> str:
        # Ten hexadecimal digits span HASH_RANGE.
        return f"STRTOL(LEFT(MD5({self.concatenate(values)}), 10), 16)"

    def row_checksum(self, values: list[TypedValue]) -> str:
        return super().row_checksum([_as_short_text(value) for value in values])

    def translate(self, sql: str) -> str:
        return _cast_float_literals(super().translate(sql))


class Trino(ColumnStore, SQLAlchemyEngine):
    """Trino, at a trino:// URL."""

    dialect = "trino"

    def row_hash(self, values: list[str]) -> str:
        return f"ABS(MOD(FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8({self.concatenate(values)}))), {HASH_RANGE}))"


class Databricks(ColumnStore, SQLAlchemyEngine):
    """A Databricks SQL warehouse, at a databricks:// URL. A cluster is reached through Spark Connect instead."""

    dialect = "databricks"

    def row_hash(self, values: list[str]) -> str:
        return f"pmod(xxhash64({', '.join(values)}), {HASH_RANGE})"

    def row_checksum(self, values: list[TypedValue]) -> str:
        return super().row_checksum(with_null_flags(values))


def _as_short_text(value: TypedValue) -> TypedValue:
    """A value that Redshift can concatenate. It cannot cast a boolean to text, and text has at most 65,535 bytes."""
    if pa.types.is_boolean(value.type):
        return TypedValue(f"CAST({value.sql} AS INTEGER)", pa.int64())
    return value._replace(sql=f"MD5({value.sql})") if is_text(value.type) else value


def _cast_float_literals(sql: str) -> str:
    """Make doubles of literals like 1.5e+300, which would be read as fixed-point numbers of at most 38 digits."""
    return re.sub(r"\b\d\.\d+e[+-]\d+\b", r"CAST('\g<0>' AS DOUBLE PRECISION)", sql)
