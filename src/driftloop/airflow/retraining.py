"""The DAG that trains, gates and promotes any monitor's challenger.

It runs `pipeline.run.RETRAINING_STEPS`, and between them asks a person to approve a challenger that has passed the
gate. All monitors share it, so its tasks take no monitor's pool.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from driftloop.airflow.links import page_of
from driftloop.airflow.runtime import run_step, task_context
from driftloop.config import Monitor, load_folder
from driftloop.errors import DriftloopError
from driftloop.pipeline.retraining import APPROVAL_TIMEOUT
from driftloop.pipeline.run import CHALLENGE, REPORT, RETRAINING_STEPS, Step

if TYPE_CHECKING:
    from airflow.sdk.types import DagRunProtocol as DagRun
    from airflow.sdk.types import RuntimeTaskInstanceProtocol as TaskInstance

RETRAINING_DAG = "driftloop-retrain"
_APPROVE = "approve"
_PROMOTE_OPTION = "Promote"
_KEEP_OPTION = "Keep the champion"


def retraining_airflow_dag(folder: str | Path) -> DAG:
    """The retraining DAG for the monitors in this folder."""
    with DAG(
        RETRAINING_DAG,
        description="Trains, gates and promotes a new version of a monitored model. Monitors trigger it.",
        schedule=None,
        start_date=datetime(1970, 1, 2, tzinfo=UTC),
        is_paused_upon_creation=False,
        max_active_runs=256,  # a run may wait days for its approval
        default_args={"retries": 1, "retry_delay": timedelta(minutes=1)},
        tags={"driftloop"},
        auto_register=False,
    ) as dag:
        tasks = [task for step in RETRAINING_STEPS for task in _tasks_for(step, str(folder))]
        for earlier, later in pairwise(tasks):
            earlier >> later
    return dag


def _tasks_for(step: Step, folder: str) -> list[BaseOperator]:
    """A step's task and, after the challenge, the two that ask for approval and act on the answer."""
    arguments = {"folder": folder}
    if step is REPORT:
        report = PythonOperator(task_id=step.name, python_callable=_report, op_kwargs=arguments)
        if not CHALLENGE.failure_stops_followers:
            # A teardown runs even after a failure, and its own success does not hide that from the run's state.
            report.as_teardown(on_failure_fail_dagrun=False)
        return [report]
    challenge = BranchPythonOperator(task_id=step.name, python_callable=_challenge, op_kwargs=arguments)
    approve = HITLOperator(
        task_id=_APPROVE,
        subject="Promote the challenger of {{ dag_run.conf['monitor'] }}?",
        body="{{ ti.xcom_pull(task_ids='challenge', key='question') }}",
        options=[_PROMOTE_OPTION, _KEEP_OPTION],
        response_timeout=APPROVAL_TIMEOUT,
        retries=0,
    )
    promote = PythonOperator(task_id="promote", python_callable=_promote, op_kwargs=arguments)
    return [challenge, approve, promote]


class _Request(NamedTuple):
    """The retrain that a run of this DAG is for."""

    monitor: Monitor
    window_start: datetime


def _read_request(folder: str, dag_run: "DagRun") -> _Request:
    conf = dag_run.conf or {}
    monitors, _problems = load_folder(folder)
    monitor = next((monitor for monitor in monitors if monitor.name == conf.get("monitor")), None)
    if monitor is None or "window_start" not in conf:
        raise AirflowFailException("A monitor's decision triggers this DAG; its conf needs monitor and window_start.")
    return _Request(monitor, datetime.fromisoformat(conf["window_start"]))


# What each task calls. Airflow fills in the arguments `dag_run` and `ti` by their names.


def _challenge(folder: str, dag_run: "DagRun", ti: "TaskInstance") -> str | None:
    """Train and gate, then go on to `approve` if a person's answer is needed."""
    monitor, window_start = _read_request(folder, dag_run)
    record = run_step(CHALLENGE, monitor.file, window_start=window_start)
    if record.outcome != "awaiting_approval":
        return None
    ti.xcom_push("question", f"```\nVersion {record.challenger_version} passed the gate: {record.reason}.\n```")
    # People should hear of the question now. If that fails, the monitor's next run sends it.
    with task_context(monitor.file, needs_mlflow=REPORT.needs_mlflow) as context, suppress(DriftloopError):
        REPORT.load()(context, page_url=page_of(monitor.name))
    return _APPROVE


def _promote(folder: str, dag_run: "DagRun", ti: "TaskInstance") -> str:
    from driftloop.pipeline.retraining import promotion

    monitor, window_start = _read_request(folder, dag_run)
    approved = _PROMOTE_OPTION in ti.xcom_pull(task_ids=_APPROVE)["chosen_options"]
    with task_context(monitor.file, needs_mlflow=True) as context:
        return promotion.answer(context, window_start, approved=approved, decline_reason="declined in Airflow")


def _report(folder: str, dag_run: "DagRun") -> None:
    monitor = _read_request(folder, dag_run).monitor
    run_step(REPORT, monitor.file, page_url=page_of(monitor.name))
