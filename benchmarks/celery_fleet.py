"""Thirty monitors on Celery, with Valkey and two workers that share no folder: python -m benchmarks.celery_fleet

It needs `make engines`, and valkey-server on PATH. The time runs from starting the workers to the last result.
"""

import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime

import pandas as pd

from benchmarks.harness import argument_parser, postgres_server, print_header, print_row, scratch_folder
from tests import postgres
from tests.deployment import deploy
from tests.support import REFERENCE_DAYS, day, features, logs, write

WINDOWS = 3  # that each monitor has due
POOL_SLOTS = 2
WORKERS = ("worker1", "worker2")


@contextmanager
def background_process(command, folder, environment=None):
    """Run a command in a new folder, with its output in a file there, and stop it afterwards."""
    folder.mkdir()
    with (
        (folder / "output.log").open("w") as output,
        subprocess.Popen(command, env=environment, cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def valkey(folder):
    """Run a broker on loopback, and give its URL."""
    port, password = postgres.free_port(), secrets.token_hex(8)
    command = ["valkey-server", "--bind", "127.0.0.1", "--port", str(port), "--requirepass", password]
    with background_process(command, folder):
        yield f"redis://:{password}@127.0.0.1:{port}/0"


def celery_worker(airflow, home):
    command = [sys.executable, "-m", "airflow", "celery", "worker", "--skip-serve-logs", "-c", "2", "-H", home.name]
    environment = airflow.services.environment | {"AIRFLOW_HOME": str(home), "DRIFTLOOP_HOME": str(home)}
    return background_process(command, home, environment)


def write_monitors(project, url, count):
    """Load one log that ends today, and write monitors that all read it through one pool."""
    days = REFERENCE_DAYS + WINDOWS
    shift = pd.Timestamp.now("UTC").floor("D") - day(days)
    log = features(logs(days, 500))
    postgres.load(url, "log", log.assign(ts=log["ts"] + shift))
    source = {"conn_id": "warehouse", "table": "log", "timestamp": "ts", "pool": "warehouse"}
    reference = {"start": f"{day(0) + shift:%F}", "end": f"{day(REFERENCE_DAYS) + shift:%F}"}
    for number in range(count):
        write(project / "include" / "monitors" / str(number), name=f"m{number}", source=source, reference=reference)


def most_profiling_at_once(airflow):
    tasks = airflow.call("GET", "/dags/~/dagRuns/~/taskInstances?task_id=profile&limit=100")["task_instances"]
    spans = [(datetime.fromisoformat(task["start_date"]), datetime.fromisoformat(task["end_date"])) for task in tasks]
    return max(len([start for start, end in spans if start <= moment < end]) for moment, _ in spans)


def run_fleet(stack, monitors):
    project = stack.enter_context(scratch_folder())
    server = stack.enter_context(postgres_server())
    url = server.new_database()
    write_monitors(project, url, monitors)
    settings = {
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__CORE__PARALLELISM": "16",
        "AIRFLOW__CELERY__BROKER_URL": stack.enter_context(valkey(project / "valkey")),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": server.new_database().replace("postgresql", "postgresql+psycopg2"),
    }
    airflow = stack.enter_context(deploy(project, AIRFLOW_CONN_WAREHOUSE=url, DRIFTLOOP_STORE_URL=url, **settings))
    airflow.call("POST", "/pools", name="warehouse", slots=POOL_SLOTS)

    started = time.perf_counter()
    for name in WORKERS:
        stack.enter_context(celery_worker(airflow, project / name))
    states = [airflow.finished(f"driftloop_m{number}", "scheduled")["state"] for number in range(monitors)]
    seconds = time.perf_counter() - started

    most_at_once = most_profiling_at_once(airflow)
    tasks_by_worker = [len(list((project / name).glob("logs/*/*/*"))) for name in WORKERS]
    assert states == ["success"] * monitors, states
    assert postgres.execute(url, "SELECT COUNT(*) FROM driftloop.v_windows") == [(WINDOWS * monitors,)]
    assert most_at_once <= POOL_SLOTS
    assert all(tasks_by_worker)
    print_header("One run on CeleryExecutor.", "Monitors", "Seconds", "Tasks on each worker", "Most profiling at once")
    print_row(monitors, f"{seconds:.0f}", tasks_by_worker, most_at_once)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--monitors", type=int, default=30)
    monitors = parser.parse_args().monitors
    with ExitStack() as stack:
        run_fleet(stack, monitors)


if __name__ == "__main__":
    main()
