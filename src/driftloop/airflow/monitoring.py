"""One monitor's DAG. Each task calls one pipeline step; only keys pass between them."""

from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, Param
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from driftloop.airflow.retraining import RETRAINING_DAG
from driftloop.airflow.runtime import session_of
from driftloop.airflow.schedules import schedule_of
from driftloop.config import Monitor
from driftloop.config.fields import parse_moment
from driftloop.core.settings import Action

_TIME = {"type": ["null", "string"]}


def monitoring_dag(monitor: Monitor) -> DAG:
    path = str(monitor.file)
    with DAG(
        f"driftloop_{monitor.name}",
        description=f"Drift monitoring of {monitor.name}",
        schedule=schedule_of(monitor),
        start_date=datetime(1970, 1, 2, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        default_args={"retries": 2, "retry_delay": timedelta(minutes=1), "execution_timeout": timedelta(hours=6)},
        params={
            "until": Param(None, **_TIME, description="The run's clock, as 2025-03-01T12:00. Default: now."),
            "restate_from": Param(None, **_TIME, description="Measure windows from this time again."),
        },
        tags={"driftloop"},
        auto_register=False,
        render_template_as_native_obj=True,
    ) as dag:
        step = {"op_kwargs": {"path": path}, "trigger_rule": "none_failed"}
        profile = PythonOperator(task_id="profile", python_callable=_profile, **step)
        validate = PythonOperator(task_id="validate", python_callable=_validate, **step)
        results = Asset(name=f"driftloop_{monitor.name}", uri=f"driftloop://results/{monitor.name}")
        evaluate = PythonOperator(task_id="evaluate", python_callable=_evaluate, outlets=[results], **step)
        # Beside the decision and not before it, so that an MLflow outage holds nothing up.
        publish = PythonOperator(task_id="publish", python_callable=_publish, **step)
        decide = BranchPythonOperator(task_id="decide", python_callable=_decide, **step)
        actions = [_action(monitor, action) for action in get_args(Action)]
        profile >> validate >> evaluate >> [publish, decide]
        decide >> actions >> EmptyOperator(task_id="done", trigger_rule="none_failed")
    return dag


def _action(monitor: Monitor, action: str) -> Any:
    if action != "retrain" or monitor.retrain is None:
        return EmptyOperator(task_id=action)
    # The run's id comes from the decision, so however often this is retried or cleared there is one run.
    return TriggerDagRunOperator(
        task_id=action,
        trigger_dag_id=monitor.retrain.dag_id or RETRAINING_DAG,
        trigger_run_id="{{ ti.xcom_pull(task_ids='decide', key='run_id') }}",
        conf="{{ ti.xcom_pull(task_ids='decide', key='conf') }}",  # type: ignore[arg-type]
        logical_date=None,
        skip_when_already_exists=True,
        fail_when_dag_is_paused=True,
    )


def _profile(path: str, params: dict[str, Any]) -> int:
    from driftloop.pipeline.profile import profile

    try:
        until, restate_from = (
            parse_moment(params[name]) if params.get(name) else None for name in ("until", "restate_from")
        )
    except ValueError as error:
        raise AirflowFailException(str(error)) from None
    with session_of(path) as session:
        return profile(session, until, restate_from)


def _validate(path: str) -> int:
    from driftloop.pipeline.validate import validate

    with session_of(path) as session:
        return validate(session)


def _evaluate(path: str) -> int:
    from driftloop.pipeline.evaluate import evaluate

    with session_of(path) as session:
        if not (windows := evaluate(session)):
            raise AirflowSkipException("No new results, so no asset event.")
        return windows


def _publish(path: str) -> int:
    from driftloop.pipeline.publish import publish

    with session_of(path, tracks=True) as session:
        return publish(session)


def _decide(path: str, ti: Any) -> str:
    from driftloop.pipeline.decide import decide

    with session_of(path) as session:
        action, request = decide(session)
    if request:
        ti.xcom_push("run_id", request.run_id)
        ti.xcom_push("conf", request.conf)
    return action
