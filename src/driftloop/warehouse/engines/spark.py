"""Spark, and Databricks clusters, through Spark Connect."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self, cast

import pyarrow as pa

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import HEAD_ROWS, Address, TypedValue
from driftloop.warehouse.engines.column_store import HASH_RANGE, ColumnStore, with_null_flags

if TYPE_CHECKING:
    from pyspark.sql.connect.dataframe import DataFrame

_MAX_RETRIES = 4  # by default, the client tries a server that is down for ten minutes


class Spark(ColumnStore):
    """A Spark Connect session."""

    dialect = "spark"

    def __init__(self, connection_string: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                from pyspark.sql.connect.client.retries import DefaultPolicy
                from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise InputError("there is no Spark client; install Driftloop with its `spark` extra") from None
        with self._translate_errors():
            self._session = SparkSession(connection_string)
            self._session.client.set_retry_policies([DefaultPolicy(max_retries=_MAX_RETRIES)])

    @classmethod
    def connect(cls, address: Address, timezone: str) -> Self:
        # Airflow spells the scheme spark-connect, and the client accepts only sc.
        _, _, server = address.uri.partition("://")
        return cls(f"sc://{server}")

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._translate_errors():
            # A DataFrame's own methods give Arrow only all at once.
            client = self._session.client
            plan = cast("DataFrame", self._session.sql(sql))._plan
            for response in client.to_table_as_iterator(plan.to_proto(client), plan.observations):
                if isinstance(response, pa.Table):
                    yield from response.to_batches()

    def head(self, relation: str) -> pa.Table:
        with self._translate_errors():
            return self._session.sql(f"SELECT * FROM {relation} AS t LIMIT {HEAD_ROWS}").toArrow()

    def close(self) -> None:
        self._session.stop()

    def row_hash(self, values: list[str]) -> str:
        return f"pmod(xxhash64({', '.join(values)}), {HASH_RANGE})"

    def row_checksum(self, values: list[TypedValue]) -> str:
        return super().row_checksum(with_null_flags(values))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        from pyspark.errors import AnalysisException, PySparkException, PySparkValueError

        try:
            yield
        except (AnalysisException, PySparkValueError) as error:
            raise InputError(f"Spark refused it: {first_line(error)}. Check the address, table and columns") from None
        except PySparkException as error:
            raise ServiceError(f"Spark failed: {first_line(error)}. Check that it is up, and the login") from None
