"""Spark, and Databricks, through Spark Connect."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.dialects import ColumnStore


class Spark(ColumnStore):
    dialect = "spark"

    def __init__(self, address: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                from pyspark.sql.connect.client.retries import DefaultPolicy
                from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise InputError("there is no Spark client; install Driftloop with its `spark` extra") from None
        with self._errors():
            self._session: Any = SparkSession(address)
            # Left to itself, it tries a server that is down for ten minutes.
            self._session.client.set_retry_policies([DefaultPolicy(max_retries=4)])

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from pyspark.errors import AnalysisException, PySparkException, PySparkValueError

        try:
            yield
        except (AnalysisException, PySparkValueError) as error:
            raise InputError(f"Spark refused it: {first_line(error)}. Check the address, table and columns") from None
        except PySparkException as error:
            raise ServiceError(f"Spark failed: {first_line(error)}. Check that it is up, and the login") from None

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._errors():
            # A DataFrame's own methods give Arrow only all at once.
            client, plan = self._session.client, self._session.sql(sql)._plan
            for part in client.to_table_as_iterator(plan.to_proto(client), plan.window_measurements):
                yield from part.to_batches() if isinstance(part, pa.Table) else ()

    def head(self, relation: str) -> pa.Table:
        with self._errors():
            return self._session.sql(f"SELECT * FROM {relation} AS t LIMIT 200").toArrow()

    def close(self) -> None:
        self._session.stop()
