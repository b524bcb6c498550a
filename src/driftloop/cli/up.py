"""`driftloop up`: Airflow and MLflow as child processes, for one person's machine."""

import os
import signal
import time
from pathlib import Path

from driftloop.cli.output import print_text
from driftloop.demo.project import update_example_logs
from driftloop.errors import InputError
from driftloop.local_services import Services
from driftloop.pipeline import environment


def serve(project: Path, airflow_port: int, mlflow_port: int) -> None:
    """Run the services until this process is told to stop, or one of them fails."""
    if not (project / "dags").is_dir():
        raise InputError(f"{project} has no dags folder; make a project with `driftloop init`, and give its path")
    update_example_logs(project)
    # Each of these then raises KeyboardInterrupt, so the services are stopped however this process is.
    for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    try:
        with Services(project, environment.home(), airflow_port, mlflow_port) as services:
            print_text(f"Starting; logs are in {services.logs}", stderr=True)
            services.start()
            print_text(f"Airflow  {services.airflow_url}  (user admin, password {services.password})")
            print_text(f"MLflow   {services.mlflow_url}")
            print_text(f"Press Ctrl-C to stop (or kill {os.getpid()}).")
            while True:
                services.check()
                time.sleep(1)
    except KeyboardInterrupt:
        print_text("Stopped.", stderr=True)
