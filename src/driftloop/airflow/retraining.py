"""The DAG that retrains any monitor's model with its `retrain.trainer`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowFailException

from driftloop.airflow.runtime import session_of
from driftloop.config import load_folder

RETRAINING_DAG = "driftloop-retrain"


def retraining_airflow_dag(folder: str | Path) -> DAG:
    with DAG(
        RETRAINING_DAG,
        description="Trains a new version of a monitored model. Monitors trigger it.",
        schedule=None,
        start_date=datetime(1970, 1, 2, tzinfo=UTC),
        is_paused_upon_creation=False,
        default_args={"execution_timeout": timedelta(hours=12)},
        tags={"driftloop"},
        auto_register=False,
    ) as dag:
        PythonOperator(task_id="train", python_callable=_train, op_kwargs={"folder": str(folder)})
    return dag


def _train(folder: str, dag_run: Any) -> str:
    from driftloop.pipeline.retrain import retrain

    conf = dag_run.conf or {}
    monitor = next((monitor for monitor in load_folder(folder)[0] if monitor.name == conf.get("monitor")), None)
    if monitor is None or "window_start" not in conf:
        raise AirflowFailException(
            "This DAG is triggered by a monitor's decision; its conf needs monitor and window_start."
        )
    with session_of(monitor.file, tracks=True) as session:
        return retrain(session, datetime.fromisoformat(conf["window_start"]))
