"""The DAG that trains, gates and promotes any monitor's challenger."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowFailException

from driftloop.airflow.links import page_of
from driftloop.airflow.runtime import context_of
from driftloop.config import load_folder

RETRAINING_DAG = "driftloop-retrain"
_PROMOTE, _KEEP = "Promote", "Keep the champion"


def retraining_airflow_dag(folder: str | Path) -> DAG:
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
        given = {"folder": str(folder)}
        challenge = BranchPythonOperator(task_id="challenge", python_callable=_challenge, op_kwargs=given)
        approve = HITLOperator(
            task_id="approve",
            subject="Promote the challenger of {{ dag_run.conf['monitor'] }}?",
            body="{{ ti.xcom_pull(task_ids='challenge', key='question') }}",
            options=[_PROMOTE, _KEEP],
            response_timeout=timedelta(days=14),
            retries=0,
        )
        promote = PythonOperator(task_id="promote", python_callable=_promote, op_kwargs=given)
        report = PythonOperator(task_id="report", python_callable=_report, op_kwargs=given, trigger_rule="all_done")
        challenge >> approve >> promote >> report
        # Reports even a failure, and as a teardown does not hide it from the run's state.
        report.as_teardown(on_failure_fail_dagrun=False)
    return dag


def _request(folder: str, dag_run: Any) -> tuple[Path, datetime]:
    conf = dag_run.conf or {}
    monitor = next((monitor for monitor in load_folder(folder)[0] if monitor.name == conf.get("monitor")), None)
    if monitor is None or "window_start" not in conf:
        raise AirflowFailException("A monitor's decision triggers this DAG; its conf needs monitor and window_start.")
    return monitor.file, datetime.fromisoformat(conf["window_start"])


def _challenge(folder: str, dag_run: Any, ti: Any) -> str | None:
    from driftloop.pipeline.retraining.challenger import challenge

    path, window_start = _request(folder, dag_run)
    with context_of(path, tracks=True) as context:
        if challenge(context, window_start) != "awaiting_approval":
            return None
        record = context.store.retrains.get(window_start)
    ti.xcom_push("question", f"```\nVersion {record.challenger_version} passed the gate: {record.reason}.\n```")
    _report(folder, dag_run, quietly=True)
    return "approve"


def _promote(folder: str, dag_run: Any, ti: Any) -> str:
    from driftloop.pipeline.retraining.promotion import advance

    path, window_start = _request(folder, dag_run)
    approved = _PROMOTE in ti.xcom_pull(task_ids="approve")["chosen_options"]
    with context_of(path, tracks=True) as context:
        return advance(context, window_start, approved, "declined in Airflow")


def _report(folder: str, dag_run: Any, quietly: bool = False) -> None:
    from driftloop.errors import DriftloopError
    from driftloop.pipeline.run import tell

    with context_of(_request(folder, dag_run)[0], tracks=True) as context:
        try:
            tell(context, page_of(context.monitor.name))
        except DriftloopError:
            if not quietly:  # the monitor's next run sends it
                raise
