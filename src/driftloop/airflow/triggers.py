"""The tasks with which a monitor's DAG starts another: to retrain, or to ask for an approval.

A run's id comes from the decision, so however often a task is retried or cleared there is one run.
"""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from driftloop.airflow.links import page_of
from driftloop.airflow.retraining import RETRAINING_DAG
from driftloop.airflow.runtime import task_context, task_store
from driftloop.config import Monitor
from driftloop.pipeline.run import DECIDE, REVIEW, Step

if TYPE_CHECKING:
    from airflow.sdk.types import RuntimeTaskInstanceProtocol as TaskInstance

    from driftloop.pipeline.retraining.request import RetrainRequest

_ENDED_STATES = ["success", "failed"]


def retrain_trigger(task_id: str, monitor: Monitor) -> TriggerDagRunOperator:
    """The task that triggers the retraining DAG, or the user's own, with the request that `decide` pushed."""
    dag_id = (monitor.retrain and monitor.retrain.dag_id) or RETRAINING_DAG
    return _trigger_task(
        task_id,
        dag_id,
        requested_by=DECIDE,
        pre_execute=partial(_prepare_trigger, monitor.name, dag_id),
        on_failure_callback=partial(_record_trigger_failure, str(monitor.file), dag_id),
        retries=0,
    )


def approval_trigger(task_id: str) -> TriggerDagRunOperator:
    """The task that triggers the retraining DAG to ask about the challenger that `review` found waiting."""
    return _trigger_task(task_id, RETRAINING_DAG, requested_by=REVIEW)


def push_request(request: "RetrainRequest", ti: "TaskInstance") -> None:
    """Hand a request to the trigger that follows this task."""
    ti.xcom_push("run_id", request.run_id)
    ti.xcom_push("conf", request.conf)


def push_approval_request(request: "RetrainRequest", ti: "TaskInstance") -> None:
    """As `push_request`. If a run has ended without an answer, the question is put again in a new one."""
    run_id, attempt = request.run_id, 1
    while ti.get_dr_count(dag_id=RETRAINING_DAG, run_ids=[run_id], states=_ENDED_STATES):
        attempt += 1
        run_id = f"{request.run_id}__{attempt}"
    push_request(replace(request, run_id=run_id), ti)


def _trigger_task(task_id: str, dag_id: str, *, requested_by: Step, **settings: Any) -> TriggerDagRunOperator:
    return TriggerDagRunOperator(
        task_id=task_id,
        trigger_dag_id=dag_id,
        trigger_run_id=_xcom_template(requested_by, "run_id"),
        conf=_xcom_template(requested_by, "conf"),  # type: ignore[arg-type]  # Airflow's hint omits templates
        logical_date=None,
        skip_when_already_exists=True,
        fail_when_dag_is_paused=True,
        durable=False,  # or a repeat, which starts nothing, would succeed
        **settings,
    )


def _xcom_template(step: Step, key: str) -> str:
    return f"{{{{ ti.xcom_pull(task_ids='{step.name}', key='{key}') }}}}"


def _requested_window(ti: "TaskInstance") -> datetime:
    return datetime.fromisoformat(ti.xcom_pull(task_ids=DECIDE.name, key="conf")["window_start"])


def _prepare_trigger(monitor_name: str, dag_id: str, airflow_context: Context) -> None:
    """Skip a repeat. Otherwise make sure that the retrain awaits the model, since an earlier try may have failed it."""
    from driftloop.pipeline.retraining.request import prepare_trigger

    ti = airflow_context["ti"]
    run_id = ti.xcom_pull(task_ids=DECIDE.name, key="run_id")
    if run_id is None:
        raise AirflowSkipException("The decision asked for no retrain.")
    if ti.get_dr_count(dag_id=dag_id, run_ids=[run_id]):
        raise AirflowSkipException(f"{dag_id} has already been triggered for this decision, as {run_id}.")
    with task_store(monitor_name) as store:
        prepare_trigger(store, _requested_window(ti), dag_id)


def _record_trigger_failure(path: str, dag_id: str, airflow_context: Context) -> None:
    """Mark the retrain as failed, so that a later window can ask again, and report that."""
    from driftloop.pipeline.retraining.request import record_trigger_failure
    from driftloop.pipeline.steps.report import reporting_changes

    with task_context(path, needs_mlflow=False) as context, reporting_changes(context, page_of(context.monitor.name)):
        record_trigger_failure(context.store, _requested_window(airflow_context["ti"]), dag_id)
