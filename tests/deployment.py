"""A real Airflow and MLflow on free loopback ports, and a client for Airflow's API."""

import json
import os
import time
from contextlib import contextmanager
from unittest import mock

import httpx

from driftloop.local_services import Services
from driftloop.pipeline.onboarding.scaffold import copy_files
from tests.postgres import free_port

# Airflow's simple manager has roles, but no rights for single DAGs.
AUTH_MANAGER = """
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

class Manager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **rest):
        hidden = user.username == "viewer" and details is not None and details.id == "driftloop_churn"
        return not hidden and super().is_authorized_dag(user=user, details=details, **rest)

    def filter_authorized_dag_ids(self, *, dag_ids, user, **rest):
        return {dag_id for dag_id in dag_ids if user.username != "viewer" or dag_id != "driftloop_churn"}
"""
PASSWORDS = {"admin": os.urandom(8).hex(), "viewer": os.urandom(8).hex()}


class Deployment:
    """A client of the running Airflow's API, logged in as its administrator."""

    def __init__(self, services):
        self.services, self.url = services, services.airflow_url
        self.api = self.client("admin", "/api/v2")

    def client(self, user, path=""):
        login = {"username": user, "password": PASSWORDS[user]}
        token = httpx.post(f"{self.url}/auth/token", json=login, trust_env=False, timeout=60).json()["access_token"]
        return httpx.Client(
            base_url=self.url + path, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
        )

    def call(self, method, path, **body):
        response = self.api.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response.json()

    def runs(self, dag_id):
        return self.call("GET", f"/dags/{dag_id}/dagRuns").get("dag_runs", [])

    def tasks(self, run):
        """The state of each task of a run."""
        response = self.call("GET", f"{_path_of(run)}/taskInstances")
        return {task["task_id"]: task["state"] for task in response["task_instances"]}

    def run_named(self, dag_id, run_id):
        """Wait for a run to exist, and return it."""
        return self.wait(lambda: next((run for run in self.runs(dag_id) if run["dag_run_id"] == run_id), None))

    def clear(self, run, task_id):
        """Run a task again, with those that follow it."""
        settings = {"dry_run": False, "only_failed": False, "include_downstream": True}
        path = f"/dags/{run['dag_id']}/clearTaskInstances"
        self.call("POST", path, task_ids=[task_id], dag_run_id=run["dag_run_id"], **settings)

    def ended(self, run):
        """Wait for a run to end, and return the state of each task."""
        self.wait(lambda: self.call("GET", _path_of(run))["state"] in ("success", "failed"))
        return self.tasks(run)

    def log(self, run, task_id):
        """The log of a task's latest try."""
        task = f"{_path_of(run)}/taskInstances/{task_id}"
        return self.api.get(f"{task}/logs/{self.call('GET', task)['try_number']}").text

    def question(self, run):
        """Wait until a run asks for approval, and return what it says."""
        self.wait(lambda: self.tasks(run).get("approve") == "awaiting_input")
        return self.call("GET", f"{_path_of(run)}/taskInstances/approve/-1/hitlDetails")["body"]

    def press(self, run, button):
        """Answer a run's question."""
        self.question(run)
        path = f"{_path_of(run)}/taskInstances/approve/-1/hitlDetails"
        self.call("PATCH", path, chosen_options=[button], params_input={})

    def give_up(self, run, task_id):
        """Mark a task as failed."""
        self.call("PATCH", f"{_path_of(run)}/taskInstances/{task_id}", new_state="failed")

    def wait(self, find, seconds=300):
        """Call `find` until it returns something, and return that."""
        deadline = time.monotonic() + seconds
        while not (result := find()):
            self.services.check()
            assert time.monotonic() < deadline, f"timed out; the logs are in {self.services.logs}"
            time.sleep(0.5)
        return result

    def finished(self, dag_id, run_type):
        """Wait for a run of this type to end, and return it."""

        def find():
            runs = self.api.get(f"/dags/{dag_id}/dagRuns").json().get("dag_runs", [])
            return next((r for r in runs if r["run_type"] == run_type and r["state"] in ("success", "failed")), None)

        return self.wait(find)


def _path_of(run):
    return f"/dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}"


@contextmanager
def deploy(project, **environment):
    """Start Airflow and MLflow on a project folder, with these environment variables."""
    copy_files(project, example=False)
    (project / "auth.py").write_text(AUTH_MANAGER)
    (project / "home" / "airflow").mkdir(parents=True, exist_ok=True)
    (project / "home" / "airflow" / "passwords.json").write_text(json.dumps(PASSWORDS))
    environment |= {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(project), os.environ.get("PYTHONPATH")])),
        "AIRFLOW__CORE__AUTH_MANAGER": "auth.Manager",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,viewer:viewer",
    }
    with mock.patch.dict(os.environ, environment):
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        services = Services(project, project / "home", free_port(), free_port())
    with services:
        services.start()
        yield Deployment(services)
