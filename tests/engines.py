"""Column stores to test against: DuckDB, ClickHouse (embedded, as chDB), a local Spark Connect server, and mocks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
import sqlalchemy as sa

from driftloop.warehouse.engines import engine_class
from driftloop.warehouse.engines.spark import Spark
from tests.postgres import free_port

SPARK_SETTINGS = {
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": 1,
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",  # compiling each query costs more than these few rows do
}


def require(what, present, remedy="`make engines` adds it"):
    """Skip the test if an optional tool is absent; in CI, fail it."""
    if present:
        return
    message = f"{what} is not installed; {remedy}"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


@contextmanager
def spark_server(folder):
    """Run a Spark Connect server on loopback, and give its URL."""
    require("Spark (with Java)", find_spec("pyspark") and shutil.which("java"))
    home, port = Path(find_spec("pyspark").origin).parent, free_port()
    command = [home / "bin" / "spark-submit", "--master", "local[2]"]
    for key, value in (SPARK_SETTINGS | {"spark.connect.grpc.binding.port": port}).items():
        command += ["--conf", f"{key}={value}"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    environment = os.environ | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    with (folder / "spark.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        while not _is_listening(port):
            assert server.poll() is None, (folder / "spark.log").read_text()
            time.sleep(0.3)
        yield f"sc://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def load(engine, tables, request):
    """Put Parquet files in an engine, each as the table that its key names. Returns the URL and the tables' prefix."""
    loaders = {"duckdb": _load_duckdb, "clickhouse": _load_clickhouse, "spark": _load_spark}
    return loaders[engine](tables, request)


def _load_duckdb(tables, request):
    database = next(iter(tables.values())).parent / "warehouse.duckdb"
    with closing(duckdb.connect(database)) as connection:
        for name, path in tables.items():
            connection.execute(f"CREATE TABLE {name} AS FROM '{path}'")
    return f"duckdb:///{database}", ""


def _load_clickhouse(tables, request):
    require("chDB", find_spec("chdb") and find_spec("clickhouse_connect"))
    import clickhouse_connect

    url = f"chdb:///{request.getfixturevalue('tmp_path_factory').getbasetemp() / 'clickhouse'}"
    database = _new_database_name()
    with closing(clickhouse_connect.get_client(dsn=url)) as client:
        client.command(f"CREATE DATABASE {database}")
        for name, path in tables.items():
            client.command(f"CREATE TABLE {database}.{name} ORDER BY tuple() AS SELECT * FROM file('{path}')")
    return url, f"{database}."


def _load_spark(tables, request):
    url = request.getfixturevalue("spark")
    database = _new_database_name()
    with closing(Spark(url)) as engine:
        list(engine.stream(f"CREATE DATABASE {database}"))
        for name, path in tables.items():
            list(engine.stream(f"CREATE TABLE {database}.{name} USING parquet LOCATION '{path}'"))
    return url, f"{database}."


def _new_database_name():
    return f"db_{os.urandom(4).hex()}"


def recording_engine(scheme, frame):
    """A cloud warehouse's engine that connects to nothing, and keeps the SQL that it is given in `statements`.

    Every table has the columns of `frame`, and a billion rows by its count. Other queries return no rows.
    """

    class RecordingEngine(engine_class(scheme)):
        def __init__(self):
            super().__init__(sa.make_url("sqlite://"))
            self.statements = []

        def stream(self, sql):
            self.statements.append(sql)
            if sql.startswith("SELECT COUNT"):
                yield pa.record_batch({"n": [10**9]})

        def head(self, relation):
            return pa.Table.from_pandas(frame)

    return RecordingEngine()
