"""Thirty monitors on Celery, with Valkey and two workers that share no folder: python -m benchmarks.celery_fleet

It needs `make engines`, and valkey-server on PATH.
"""

import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import pandas as pd

from benchmarks.jobs import row
from tests import postgres
from tests.deployment import deploy
from tests.support import day, features, logs, write

MONITORS, SLOTS = 30, 2


def start(stack, folder, name, command, environment=None):
    log = stack.enter_context((folder / f"{name}.log").open("w"))
    process = stack.enter_context(subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log))
    stack.callback(process.terminate)


def main(stack, project):
    server = stack.enter_context(postgres.Server(postgres.find() or postgres.fetch()))
    url, shift, frame = server.new_database(), pd.Timestamp.now("UTC").floor("D") - day(31), features(logs(31, 500))
    postgres.load(url, "log", frame.assign(ts=frame["ts"] + shift))
    source = {"conn_id": "warehouse", "table": "log", "timestamp": "ts", "pool": "warehouse"}
    reference = {"start": f"{day(0) + shift:%F}", "end": f"{day(28) + shift:%F}"}
    for number in range(MONITORS):
        write(project / "include" / "monitors" / str(number), name=f"m{number}", source=source, reference=reference)
    port, password = postgres.free_port(), secrets.token_hex(8)
    start(
        stack,
        project,
        "valkey",
        ["valkey-server", "--bind", "127.0.0.1", "--port", str(port), "--requirepass", password],
    )
    settings = {
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__CORE__PARALLELISM": "16",
        "AIRFLOW__CELERY__BROKER_URL": f"redis://:{password}@127.0.0.1:{port}/0",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": server.new_database().replace("postgresql", "postgresql+psycopg2"),
    }
    airflow = stack.enter_context(deploy(project, AIRFLOW_CONN_WAREHOUSE=url, DRIFTLOOP_STORE_URL=url, **settings))
    airflow.call("POST", "/pools", name="warehouse", slots=SLOTS)
    began = time.perf_counter()
    for name in ("one", "two"):
        (home := project / name).mkdir()
        command = [sys.executable, "-m", "airflow", "celery", "worker", "--skip-serve-logs", "-c", "2", "-H", name]
        start(
            stack,
            home,
            name,
            command,
            airflow.services.environment | {"AIRFLOW_HOME": str(home), "DRIFTLOOP_HOME": str(home)},
        )
    states = [airflow.finished(f"driftloop_m{number}", "scheduled")["state"] for number in range(MONITORS)]
    assert states == ["success"] * MONITORS, states
    assert postgres.execute(url, "SELECT COUNT(*) FROM driftloop.v_windows") == [(3 * MONITORS,)]
    reads = airflow.call("GET", "/dags/~/dagRuns/~/taskInstances?task_id=profile&limit=100")["task_instances"]
    spans = [[datetime.fromisoformat(task[edge]) for edge in ("start_date", "end_date")] for task in reads]
    most = max(sum(first <= moment < last for first, last in spans) for moment, _ in spans)
    shares = [len(list((project / name).glob("logs/*/*/*"))) for name in ("one", "two")]
    assert most <= SLOTS
    assert all(shares)
    row(
        f"{MONITORS} monitors",
        f"{time.perf_counter() - began:.0f} s",
        f"tasks on each worker: {shares}",
        f"at most {most} reading",
    )


if __name__ == "__main__":
    with ExitStack() as resources:
        main(resources, Path(resources.enter_context(tempfile.TemporaryDirectory())))
