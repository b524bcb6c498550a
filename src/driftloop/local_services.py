"""Airflow's four components and MLflow, on loopback only. `airflow standalone` would listen on every interface."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

from driftloop.errors import InputError, ServiceError

_LOOPBACK = "127.0.0.1"
_START_TIMEOUT_SECONDS = 180
_STOP_TIMEOUT_SECONDS = 20
_AIRFLOW_COMPONENTS = ("metadatabase", "scheduler", "triggerer", "dag_processor")  # as its health check names them


def has_airflow() -> bool:
    """Whether Airflow 3 is installed. It is not imported."""
    return find_spec("airflow") is not None and find_spec("airflow.sdk") is not None


def airflow_environment(project: Path, home: Path) -> dict[str, str]:
    """The environment in which Airflow runs a project. The user's own settings win, except for the project's paths."""
    defaults = {
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "10",
    }
    paths = {
        "AIRFLOW_HOME": str(home / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(project / "dags"),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(project / "plugins"),
        "DRIFTLOOP_HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
    }
    return defaults | dict(os.environ) | paths


class Services(ExitStack):
    """Airflow and MLflow as child processes, which run from `start` until the `with` block ends."""

    def __init__(self, project: Path, home: Path, airflow_port: int, mlflow_port: int) -> None:
        super().__init__()
        if not has_airflow():
            raise InputError("Airflow is not installed; install Driftloop with its `airflow` extra")
        self._home = home
        self._airflow_port = airflow_port
        self._mlflow_port = mlflow_port
        self._passwords_file = home / "airflow" / "passwords.json"
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.logs = home / "logs"
        self.airflow_url = f"http://{_LOOPBACK}:{airflow_port}"
        self.mlflow_url = f"http://{_LOOPBACK}:{mlflow_port}"
        self.environment = airflow_environment(project, home) | {
            "AIRFLOW__API__BASE_URL": self.airflow_url,
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.airflow_url}/execution/",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self._passwords_file),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_urlsafe(64),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        self.environment.setdefault("MLFLOW_TRACKING_URI", self.mlflow_url)

    @property
    def password(self) -> str:
        """The password of Airflow's user `admin`."""
        return str(json.loads(self._passwords_file.read_text())["admin"])

    def start(self) -> None:
        """Start every service, and wait until all are healthy."""
        _require_free(self._airflow_port)
        _require_free(self._mlflow_port)
        self.logs.mkdir(parents=True, exist_ok=True)
        self._create_password()
        self.callback(self._stop)
        self._start_mlflow()
        self._start_airflow()
        self._wait_until_healthy()

    def check(self) -> None:
        """Raise a ServiceError if any service has stopped."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise ServiceError(f"{name} stopped with status {process.returncode}; read {self.logs / name}.log")

    def _create_password(self) -> None:
        """Make a random password on the first start, in a file that only its owner can read."""
        self._passwords_file.parent.mkdir(mode=0o700, exist_ok=True)
        if not self._passwords_file.exists():
            self._passwords_file.touch(0o600)
            self._passwords_file.write_text(json.dumps({"admin": secrets.token_urlsafe(12)}))

    def _start_mlflow(self) -> None:
        database = ["--backend-store-uri", f"sqlite:///{self._home / 'mlflow.db'}"]
        artifacts = ["--artifacts-destination", str(self._home / "artifacts")]
        self._spawn("mlflow", ["mlflow", "server", *database, *artifacts, *_listen_options(self._mlflow_port)])

    def _start_airflow(self) -> None:
        migration = self._spawn("migrate", ["airflow", "db", "migrate"])
        if migration.wait() == 0:
            del self._processes["migrate"]  # otherwise `check` reports it
        self.check()
        self._spawn("api-server", ["airflow", "api-server", *_listen_options(self._airflow_port)])
        self._spawn("dag-processor", ["airflow", "dag-processor"])
        self._spawn("scheduler", ["airflow", "scheduler", "--skip-serve-logs"])
        self._spawn("triggerer", ["airflow", "triggerer", "--skip-serve-logs"])

    def _spawn(self, name: str, command: list[str]) -> subprocess.Popen[bytes]:
        """Run a Python module in a process group of its own, with its output in a log file of this name."""
        log = self.enter_context((self.logs / f"{name}.log").open("wb"))
        process = subprocess.Popen(
            [sys.executable, "-m", *command],
            env=self.environment,
            cwd=self._home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        self._processes[name] = process
        return process

    def _wait_until_healthy(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while not self._is_healthy():
            self.check()
            if time.monotonic() > deadline:
                raise ServiceError(
                    f"the services were not healthy after {_START_TIMEOUT_SECONDS} s; read the logs in {self.logs}"
                )
            time.sleep(0.5)

    def _is_healthy(self) -> bool:
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            without_proxy.open(f"{self.mlflow_url}/health", timeout=5).close()
            with without_proxy.open(f"{self.airflow_url}/api/v2/monitor/health", timeout=5) as response:
                health = json.load(response)
        except OSError:
            return False
        return all(health[component]["status"] == "healthy" for component in _AIRFLOW_COMPONENTS)

    def _stop(self) -> None:
        """Ask each service's process group to stop, which includes its workers, and then kill what is left."""
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                process.wait(max(deadline - time.monotonic(), 0.1))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _require_free(port: int) -> None:
    with socket.socket() as client:
        if client.connect_ex((_LOOPBACK, port)) == 0:
            raise InputError(f"port {port} is in use; choose others with --airflow-port and --mlflow-port")


def _listen_options(port: int) -> list[str]:
    return ["--host", _LOOPBACK, "--workers", "1", "--port", str(port)]
