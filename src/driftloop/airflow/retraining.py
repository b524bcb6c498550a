"""The DAG that trains, gates and promotes any monitor's challenger.

It runs `pipeline.run.RETRAINING_STEPS`, and between them asks a person to approve a challenger that has passed the
gate. All monitors share it, so its tasks take no monitor's pool.
"""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from driftloop.airflow.links import page_of
from driftloop.airflow.runtime import run_step, task_context, task_store
from driftloop.config import load_folder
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

    monitor_name: str
    window_start: datetime


def _read_request(dag_run: "DagRun") -> _Request:
    conf = dag_run.conf or {}
    try:
        return _Request(conf["monitor"], datetime.fromisoformat(conf["window_start"]))
    except (KeyError, TypeError, ValueError):
        raise AirflowFailException(
            "A monitor's decision triggers this DAG; its conf needs monitor and window_start."
        ) from None


def _monitor_file(folder: str, name: str, consequence: str) -> Path:
    """The file of the monitor with this name. If there is none, the task fails, and says what follows from that."""
    monitors, problems = load_folder(folder)
    for monitor in monitors:
        if monitor.name == name:
            return monitor.file
    raise AirflowFailException("\n".join([f"{folder} has no valid monitor named {name!r}. {consequence}", *problems]))


# What each task calls. Airflow fills in the arguments `dag_run` and `ti` by their names.


def _challenge(folder: str, dag_run: "DagRun", ti: "TaskInstance") -> str | None:
    """Train and gate, then go on to `approve` if a person's answer is needed."""
    from driftloop.pipeline.steps.report import try_to_publish

    name, window_start = _read_request(dag_run)
    path = _monitor_file(folder, name, "Correct its file, and clear this task.")
    with task_context(path, needs_mlflow=CHALLENGE.needs_mlflow) as context:
        before = context.store.retrains.require(window_start)
        record = CHALLENGE.load()(context, window_start=window_start)
        if record.outcome == "awaiting_approval":
            ti.xcom_push("question", f"```\nVersion {record.challenger_version} passed the gate: {record.reason}.\n```")
            try_to_publish(context, page_of(name))  # people should hear of the question now
            return _APPROVE
    if record.outcome == "failed":
        raise AirflowFailException(f"The retrain has failed: {record.reason}.")
    if (record.outcome, record.updated_at) == (before.outcome, before.updated_at):
        raise AirflowSkipException(f"There is nothing to do, since the retrain is {record.outcome}: {record.reason}.")
    return None


def _promote(folder: str, dag_run: "DagRun", ti: "TaskInstance") -> str:
    """Store the answer before anything else can fail, and then carry it out."""
    from driftloop.pipeline.retraining import lifecycle, promotion

    name, window_start = _read_request(dag_run)
    response = ti.xcom_pull(task_ids=_APPROVE)
    if not response:
        raise AirflowFailException("Nobody has answered. The monitor's next run asks again, if the challenger waits.")
    approved = _PROMOTE_OPTION in response["chosen_options"]
    with task_store(name) as store:
        was_open = store.retrains.require(window_start).outcome in ("awaiting_approval", "promoting")
        record = lifecycle.answer(store, window_start, approved=approved, decline_reason="declined in Airflow")
        if approved and record.outcome == "promoting":
            consequence = "The approval is stored. Correct the file, and the monitor's next run promotes the model."
            with task_context(_monitor_file(folder, name, consequence), needs_mlflow=True) as context:
                record = promotion.advance(context, window_start)
        promotion.require_answer_held(record, approved=approved)
    if not was_open:
        raise AirflowSkipException(f"Version {record.challenger_version} had already been {record.outcome}.")
    return record.outcome


def _report(folder: str, dag_run: "DagRun") -> None:
    name = _read_request(dag_run).monitor_name
    path = _monitor_file(folder, name, "Once its file is corrected, its next run reports this retrain.")
    run_step(REPORT, path)
