"""Column stores to test against: DuckDB, ClickHouse (embedded, as chDB) and a local Spark Connect server."""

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
import pytest

from tests.postgres import free_port


def require(what, present, remedy="`make engines` adds it"):
    if not present:
        message = f"{what} is not installed; {remedy}"
        pytest.fail(message) if os.environ.get("CI") == "true" else pytest.skip(message)


@contextmanager
def spark_server(folder):
    require("Spark (with Java)", find_spec("pyspark") and shutil.which("java"))
    home, port = Path(find_spec("pyspark").origin).parent, free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",  # compiling each query costs more than these few rows do
    }
    command = [home / "bin" / "spark-submit", "--master", "local[2]"]
    command += [part for key, value in settings.items() for part in ("--conf", f"{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    environment = os.environ | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    with (folder / "spark.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.3)
        assert server.poll() is None, (folder / "spark.log").read_text()
        yield f"sc://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def load(engine, tables, request):
    """Put Parquet files in an engine, each as the table that its key names. Returns the URL and the tables' prefix."""
    folder = next(iter(tables.values())).parent
    if engine == "duckdb":
        with closing(duckdb.connect(folder / "warehouse.duckdb")) as connection:
            for name, path in tables.items():
                connection.execute(f"CREATE TABLE {name} AS FROM '{path}'")
        return f"duckdb:///{folder / 'warehouse.duckdb'}", ""
    database = f"db_{os.urandom(4).hex()}"
    if engine == "clickhouse":
        require("chDB", find_spec("chdb") and find_spec("clickhouse_connect"))
        import clickhouse_connect

        url = f"chdb:///{request.getfixturevalue('tmp_path_factory').getbasetemp() / 'clickhouse'}"
        with closing(clickhouse_connect.get_client(dsn=url)) as client:
            client.command(f"CREATE DATABASE {database}")
            for name, path in tables.items():
                client.command(f"CREATE TABLE {database}.{name} ORDER BY tuple() AS SELECT * FROM file('{path}')")
        return url, f"{database}."
    from driftloop.warehouse.engines.spark import Spark

    url = request.getfixturevalue("spark")
    with closing(Spark(url)) as context:
        list(context.stream(f"CREATE DATABASE {database}"))
        for name, path in tables.items():
            list(context.stream(f"CREATE TABLE {database}.{name} USING parquet LOCATION '{path}'"))
    return url, f"{database}."
