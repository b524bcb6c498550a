"""One monitor's DAG. Each task calls one pipeline step; only keys pass between them."""

from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, get_args

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, Param
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from driftloop.airflow.links import DAG_PREFIX, MONITOR_TAG, MLflowLink, ReportLink, page_of
from driftloop.airflow.retraining import RETRAINING_DAG
from driftloop.airflow.runtime import context_of
from driftloop.airflow.schedules import schedule_of
from driftloop.config import Monitor
from driftloop.config.fields import parse_moment
from driftloop.core.data.settings import Action

_TIME: dict[str, Any] = {"type": ["null", "string"]}


class Step(PythonOperator):
    operator_extra_links = (ReportLink(), MLflowLink())


def monitoring_dag(monitor: Monitor) -> DAG:
    path = str(monitor.file)
    with DAG(
        DAG_PREFIX + monitor.name,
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
        tags={"driftloop", MONITOR_TAG},
        auto_register=False,
        render_template_as_native_obj=True,
    ) as dag:
        step: dict[str, Any] = {"op_kwargs": {"path": path}, "trigger_rule": "none_failed"}
        reading: dict[str, Any] = step | {"pool": monitor.source.pool}
        profile = PythonOperator(task_id="profile", python_callable=_profile, **reading)
        validate = PythonOperator(task_id="validate", python_callable=_validate, **step)
        results = Asset(name=f"driftloop_{monitor.name}", uri=f"driftloop://results/{monitor.name}")
        evaluate = Step(task_id="evaluate", python_callable=_evaluate, outlets=[results], **step)
        # Beside the decision and not before it, so that an MLflow outage holds nothing up.
        publish = Step(task_id="publish", python_callable=_publish, **step)
        decide = BranchPythonOperator(
            task_id="decide", python_callable=_decide, **(reading if monitor.can_gate else step)
        )
        actions = [_action(monitor, action) for action in get_args(Action)]
        profile >> validate >> evaluate >> [publish, decide]
        decide >> actions >> EmptyOperator(task_id="done", trigger_rule="none_failed")
        if monitor.can_gate:
            # Off to the side too, since it needs the registry.
            review = BranchPythonOperator(task_id="review", python_callable=_review, **reading)
            evaluate >> review >> _trigger("ask_approval", "review", RETRAINING_DAG)
    return dag


def _action(monitor: Monitor, action: str) -> Any:
    if action != "retrain" or monitor.retrain is None:
        return EmptyOperator(task_id=action)
    failed = partial(_trigger_failed, str(monitor.file))
    return _trigger(action, "decide", monitor.retrain.dag_id or RETRAINING_DAG, on_failure_callback=failed, retries=0)


def _trigger(task_id: str, asked_by: str, dag_id: str, **settings: Any) -> TriggerDagRunOperator:
    """The run's id comes from the decision, so however often this is retried or cleared there is one run."""
    return TriggerDagRunOperator(
        task_id=task_id,
        trigger_dag_id=dag_id,
        trigger_run_id=f"{{{{ ti.xcom_pull(task_ids='{asked_by}', key='run_id') }}}}",
        conf=f"{{{{ ti.xcom_pull(task_ids='{asked_by}', key='conf') }}}}",  # type: ignore[arg-type]
        logical_date=None,
        skip_when_already_exists=True,
        fail_when_dag_is_paused=True,
        **settings,
    )


def _trigger_failed(path: str, context: Any) -> None:
    """Release the hold, so that a later window can ask again."""
    from driftloop.pipeline.steps.notify import notify

    start = datetime.fromisoformat(context["ti"].xcom_pull(task_ids="decide", key="conf")["window_start"])
    with context_of(path) as context:
        if context.store.retrains.get(start).outcome in ("requested", "triggered"):
            dag_id = context["task"].trigger_dag_id
            context.store.retrains.record(
                start, "failed", reason=f"{dag_id} could not be triggered; check that it exists and is not paused"
            )
        notify(context, page_of(context.monitor.name))


def _profile(path: str, params: dict[str, Any]) -> int:
    from driftloop.pipeline.steps.profile import profile

    try:
        until, restate_from = (
            parse_moment(params[name]) if params.get(name) else None for name in ("until", "restate_from")
        )
    except ValueError as error:
        raise AirflowFailException(str(error)) from None
    with context_of(path) as context:
        return profile(context, until, restate_from)


def _validate(path: str) -> int:
    from driftloop.pipeline.steps.validate import validate

    with context_of(path) as context:
        return validate(context)


def _evaluate(path: str) -> int:
    from driftloop.pipeline.steps.evaluate import evaluate

    with context_of(path) as context:
        if not (windows := evaluate(context)):
            raise AirflowSkipException("No new results, so no asset event.")
        return windows


def _publish(path: str) -> None:
    from driftloop.pipeline.run import tell

    with context_of(path, tracks=True) as context:
        tell(context, page_of(context.monitor.name))


def _decide(path: str, ti: Any) -> str:
    from driftloop.pipeline.steps.decide import decide

    with context_of(path) as context:
        action, request = decide(context)
    _hand_on(request, ti)
    return action


def _review(path: str, ti: Any) -> str | None:
    from driftloop.pipeline.steps.review import review

    with context_of(path, tracks=True) as context:
        request = review(context)
    _hand_on(request, ti)
    return "ask_approval" if request else None


def _hand_on(request: Any, ti: Any) -> None:
    if request:
        ti.xcom_push("run_id", request.run_id)
        ti.xcom_push("conf", request.conf)
