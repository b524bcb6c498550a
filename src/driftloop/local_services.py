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

_START_SECONDS = 180
_STOP_SECONDS = 20


def has_airflow() -> bool:
    return find_spec("airflow") is not None and find_spec("airflow.sdk") is not None


def airflow_environment(project: Path, home: Path) -> dict[str, str]:
    """Settings that the user has made win, except for where this project's things are."""
    defaults = {
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "10",
    }
    ours = {
        "AIRFLOW_HOME": str(home / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(project / "dags"),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(project / "plugins"),
        "DRIFTLOOP_HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
    }
    return defaults | dict(os.environ) | ours


class Services(ExitStack):
    def __init__(self, project: Path, home: Path, airflow_port: int, mlflow_port: int) -> None:
        super().__init__()
        if not has_airflow():
            raise InputError("Airflow is not installed; install Driftloop with its `airflow` extra")
        self._home, self._ports, self.logs = home, (airflow_port, mlflow_port), home / "logs"
        self.airflow_url, self.mlflow_url = f"http://127.0.0.1:{airflow_port}", f"http://127.0.0.1:{mlflow_port}"
        self._passwords = home / "airflow" / "passwords.json"
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.environment = airflow_environment(project, home) | {
            "AIRFLOW__API__BASE_URL": self.airflow_url,
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.airflow_url}/execution/",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self._passwords),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_urlsafe(64),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        self.environment.setdefault("MLFLOW_TRACKING_URI", self.mlflow_url)

    @property
    def password(self) -> str:
        return str(json.loads(self._passwords.read_text())["admin"])

    def start(self) -> None:
        for port in self._ports:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    raise InputError(f"port {port} is in use; choose others with --airflow-port and --mlflow-port")
        self.logs.mkdir(parents=True, exist_ok=True)
        self._passwords.parent.mkdir(mode=0o700, exist_ok=True)
        if not self._passwords.exists():
            self._passwords.touch(0o600)
            self._passwords.write_text(json.dumps({"admin": secrets.token_urlsafe(12)}))
        self.callback(self._stop)
        host = ["--host", "127.0.0.1", "--workers", "1", "--port"]
        store = [
            "--backend-store-uri",
            f"sqlite:///{self._home / 'mlflow.db'}",
            "--artifacts-destination",
            str(self._home / "artifacts"),
        ]
        self._spawn("mlflow", "mlflow", "server", *store, *host, str(self._ports[1]))
        if self._spawn("migrate", "airflow", "db", "migrate").wait() == 0:
            del self._processes["migrate"]
        self.check()
        self._spawn("api-server", "airflow", "api-server", *host, str(self._ports[0]))
        self._spawn("dag-processor", "airflow", "dag-processor")
        self._spawn("scheduler", "airflow", "scheduler", "--skip-serve-logs")
        self._spawn("triggerer", "airflow", "triggerer", "--skip-serve-logs")
        deadline = time.monotonic() + _START_SECONDS
        while not self._healthy():
            self.check()
            if time.monotonic() > deadline:
                raise ServiceError(
                    f"the services were not healthy after {_START_SECONDS} s; read the logs in {self.logs}"
                )
            time.sleep(0.5)

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise ServiceError(f"{name} stopped with status {process.returncode}; read {self.logs / name}.log")

    def _spawn(self, name: str, *command: str) -> subprocess.Popen[bytes]:
        log = self.enter_context((self.logs / f"{name}.log").open("wb"))
        self._processes[name] = subprocess.Popen(
            [sys.executable, "-m", *command], env=self.environment, cwd=self._home, stdin=subprocess.DEVNULL,
            stdout=log, stderr=log, start_new_session=True,
        )  # fmt: skip
        return self._processes[name]

    def _healthy(self) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            direct.open(f"{self.mlflow_url}/health", timeout=5).close()
            with direct.open(f"{self.airflow_url}/api/v2/monitor/health", timeout=5) as response:
                health = json.load(response)
        except OSError:
            return False
        return all(
            health[part]["status"] == "healthy" for part in ("metadatabase", "scheduler", "triggerer", "dag_processor")
        )

    def _stop(self) -> None:
        """Each has a process group of its own, so its workers stop with it."""
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                process.wait(max(deadline - time.monotonic(), 0.1))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
