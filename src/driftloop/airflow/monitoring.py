"""One monitor's DAG: a task for each of `pipeline.run.MONITORING_STEPS`, and the branches that follow from them.

Tasks pass only keys to each other. Everything else goes through the store.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, get_args

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator
from airflow.sdk import DAG, Asset, BaseOperator, Param
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from driftloop.airflow.links import DAG_PREFIX, MONITOR_TAG, MLflowLink, ReportLink, page_of
from driftloop.airflow.runtime import run_step, task_context
from driftloop.airflow.schedules import schedule_of
from driftloop.airflow.triggers import approval_trigger, push_approval_request, push_request, retrain_trigger
from driftloop.config import Monitor
from driftloop.config.fields import parse_moment
from driftloop.core.data.settings import Action
from driftloop.pipeline.run import DECIDE, EVALUATE, MONITORING_STEPS, PROFILE, PUBLISH, REVIEW, VALIDATE, Step

if TYPE_CHECKING:
    from airflow.sdk.types import OutletEventAccessorsProtocol
    from airflow.sdk.types import RuntimeTaskInstanceProtocol as TaskInstance

_ASK_APPROVAL = "ask_approval"


class LinkedOperator(PythonOperator):
    """A task with buttons that lead to the drift report and to MLflow."""

    operator_extra_links = (ReportLink(), MLflowLink())


def monitoring_dag(monitor: Monitor) -> DAG:
    """The DAG that monitors one model."""
    with DAG(
        DAG_PREFIX + monitor.name,
        description=f"Drift monitoring of {monitor.name}",
        schedule=schedule_of(monitor),
        start_date=datetime(1970, 1, 2, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        default_args={"retries": 2, "retry_delay": timedelta(minutes=1), "execution_timeout": timedelta(hours=6)},
        params={
            "until": _time_param("The run's clock, as 2025-03-01T12:00. Default: now."),
            "restate_from": _time_param("Measure windows from this time again."),
        },
        tags={"driftloop", MONITOR_TAG},
        auto_register=False,
        render_template_as_native_obj=True,
    ) as dag:
        tasks = {step: _step_task(monitor, step) for step in MONITORING_STEPS if step.runs.holds_for(monitor)}
        for step, task in tasks.items():
            if step.follows:
                tasks[step.follows] >> task

        actions = [_action_task(monitor, action) for action in get_args(Action)]
        tasks[DECIDE] >> actions >> EmptyOperator(task_id="done", trigger_rule="none_failed")
        if REVIEW in tasks:
            tasks[REVIEW] >> approval_trigger(_ASK_APPROVAL)
    return dag


def _time_param(description: str) -> Param:
    return Param(None, type=["null", "string"], description=description)


def _step_task(monitor: Monitor, step: Step) -> BaseOperator:
    """The task for a step. It also runs after a skipped one, since a skip only means that there was nothing new."""
    operator, function = _TASK_KINDS[step]
    return operator(
        task_id=step.name,
        python_callable=function,
        op_kwargs={"path": str(monitor.file)},
        trigger_rule="none_failed",
        pool=monitor.source.pool if step.reads_warehouse.holds_for(monitor) else None,
        outlets=[_results_asset(monitor)] if step is EVALUATE else None,
    )


def _results_asset(monitor: Monitor) -> Asset:
    return Asset(name=f"driftloop_{monitor.name}", uri=f"driftloop://results/{monitor.name}")


def _action_task(monitor: Monitor, action: Action) -> BaseOperator:
    """The branch that a decision takes. Only a retrain has work to do; the others are there to be seen."""
    if action != "retrain" or monitor.retrain is None:
        return EmptyOperator(task_id=action)
    return retrain_trigger(action, monitor)


# What each task calls. Airflow fills in the arguments `params`, `ti` and `outlet_events` by their names.


def _profile(path: str, params: dict[str, str | None]) -> int:
    try:
        until = _optional_moment(params.get("until"))
        restate_from = _optional_moment(params.get("restate_from"))
    except ValueError as error:
        raise AirflowFailException(str(error)) from None
    return run_step(PROFILE, path, until=until, restate_from=restate_from)


def _optional_moment(text: str | None) -> datetime | None:
    return parse_moment(text) if text else None


def _validate(path: str) -> int:
    return run_step(VALIDATE, path)


def _evaluate(path: str, outlet_events: "OutletEventAccessorsProtocol") -> int:
    """The asset's event says how the monitor stands, so that a DAG which waits for it can tell a page from a notice."""
    from driftloop.queries.fleet import headline

    window_count = run_step(EVALUATE, path)
    if window_count == 0:
        raise AirflowSkipException("No new results, so no asset event.")
    with task_context(path, needs_mlflow=False) as context:
        outlet_events[_results_asset(context.monitor)].extra.update(headline(context.store))
    return window_count


def _publish(path: str) -> None:
    run_step(PUBLISH, path)


def _review(path: str, ti: "TaskInstance") -> str | None:
    from driftloop.pipeline.steps.report import reporting_changes

    # Publish runs beside this task, and so may miss what it changes.
    with (
        task_context(path, needs_mlflow=REVIEW.needs_mlflow) as context,
        reporting_changes(context, page_of(context.monitor.name)),
    ):
        request = REVIEW.load()(context)
    if request is None:
        return None
    push_approval_request(request, ti)
    return _ASK_APPROVAL


def _decide(path: str, ti: "TaskInstance") -> str:
    action, request = run_step(DECIDE, path)
    if request is not None:
        push_request(request, ti)
    with task_context(path, needs_mlflow=False) as context:
        ti.xcom_push("severity", context.store.views.fleet_record().severity)
    return action


class _TaskKind(NamedTuple):
    """How a step appears in the DAG. The function of a branch operator returns the id of the task to go on to."""

    operator: type[PythonOperator]
    function: Callable[..., object]


_TASK_KINDS = {
    PROFILE: _TaskKind(PythonOperator, _profile),
    VALIDATE: _TaskKind(PythonOperator, _validate),
    EVALUATE: _TaskKind(LinkedOperator, _evaluate),
    PUBLISH: _TaskKind(LinkedOperator, _publish),
    REVIEW: _TaskKind(BranchPythonOperator, _review),
    DECIDE: _TaskKind(BranchPythonOperator, _decide),
}
