"""`driftloop up`: Airflow and MLflow as child processes, for one person's machine."""

import os
import signal
import time
from pathlib import Path

from driftloop.cli.output import say
from driftloop.demo.project import write_logs
from driftloop.errors import InputError
from driftloop.local_services import Services
from driftloop.pipeline import environment


def serve(project: Path, airflow_port: int, mlflow_port: int) -> None:
    if not (project / "dags").is_dir():
        raise InputError(f"{project} has no dags folder; make a project with `driftloop init`, and give its path")
    write_logs(project)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        with Services(project, environment.home(), airflow_port, mlflow_port) as services:
            say(f"Starting; logs are in {services.logs}", stderr=True)
            services.start()
            say(f"Airflow  {services.airflow_url}  (user admin, password {services.password})")
            say(f"MLflow   {services.mlflow_url}")
            say(f"Press Ctrl-C to stop (or kill {os.getpid()}).")
            while True:
                services.check()
                time.sleep(1)
    except KeyboardInterrupt:
        say("Stopped.", stderr=True)
