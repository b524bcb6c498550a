"""Engines that can aggregate the logs themselves. Their SQL is written once, in DuckDB's dialect, and transpiled."""

import re
from abc import abstractmethod
from datetime import datetime
from functools import lru_cache
from typing import ClassVar

import pyarrow as pa

from driftloop.errors import InputError
from driftloop.warehouse.engines.base import CHECKSUM_RANGE, Engine, TimeExpression, TypedValue

HASH_RANGE = 2**40  # ten hexadecimal digits, which a double holds exactly


class PushdownEngine(Engine):
    """An engine to which aggregation and sampling can be pushed down."""

    pushes_down_by_default: ClassVar[bool]  # `source.pushdown` overrides it

    @abstractmethod
    def row_hash(self, values: list[str]) -> str:
        """SQL that hashes these expressions to a whole number in [0, HASH_RANGE). SQL has no standard hash."""

    @abstractmethod
    def translate(self, sql: str) -> str:
        """DuckDB's SQL in this engine's dialect."""

    def transpile(self, sql: str, **native: str) -> str:
        """Translate DuckDB's SQL, then fill in its placeholders.

        Each keyword names a word in `sql` that stands for text already in this dialect, such as the user's query.
        """
        translated = self.translate(sql)
        if not native:
            return translated
        placeholder = rf"\b({'|'.join(native)})\b"
        return re.sub(placeholder, lambda match: native[match[0]], translated)


class ColumnStore(PushdownEngine):
    """A column store whose SQL comes from SQLGlot. A subclass names its dialect and gives its row hash."""

    dialect: ClassVar[str]  # SQLGlot's name for it
    pushes_down_by_default = True

    def translate(self, sql: str) -> str:
        return _translate(sql, self.dialect)

    def quote(self, name: str) -> str:
        return self.translate(super().quote(name))

    def to_double(self, sql: str) -> str:
        return self.transpile("CAST(dl_x AS DOUBLE)", dl_x=sql)

    def to_text(self, sql: str) -> str:
        return self.transpile("CAST(dl_x AS TEXT)", dl_x=sql)

    def is_within(self, sql: str, limit: float) -> str:
        return self.transpile(super().is_within("dl_x", limit), dl_x=sql)

    def row_checksum(self, values: list[TypedValue]) -> str:
        return f"MOD({self.row_hash([value.sql for value in values])}, {CHECKSUM_RANGE})"

    def time_literal(self, moment: datetime) -> str:
        sql_type = "TIMESTAMPTZ" if moment.tzinfo else "TIMESTAMP"
        return self.transpile(f"CAST(dl_x AS {sql_type})", dl_x=f"'{moment.isoformat(' ')}'")

    def parse_time(self, sql: str, name: str, head: pa.ChunkedArray, time_format: str | None) -> TimeExpression:
        if not (pa.types.is_timestamp(head.type) or pa.types.is_date(head.type)):
            raise InputError(f"column {name!r} holds {head.type}, not times; give source.query and convert it there")
        return super().parse_time(sql, name, head, time_format)

    def concatenate(self, values: list[str]) -> str:
        """These expressions as one text, for a hash function that takes a single argument."""
        texts = [self.transpile("COALESCE(CAST(dl_x AS TEXT), '')", dl_x=value) for value in values]
        return " || '|' || ".join(texts)


def with_null_flags(values: list[TypedValue]) -> list[TypedValue]:
    """The values, and whether each is NULL. Spark's hash skips a NULL, so it would miss a value that moved past one."""
    return [*values, *(TypedValue(f"{value.sql} IS NULL", pa.bool_()) for value in values)]


@lru_cache(maxsize=256)
def _translate(sql: str, dialect: str) -> str:
    import sqlglot  # slow to import, and DuckDB does not need it

    return sqlglot.transpile(sql, read="duckdb", write=dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)[0]
