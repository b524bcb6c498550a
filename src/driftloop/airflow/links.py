"""Where the pages are, and the task buttons that lead to them."""

from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import BaseOperatorLink
from airflow.sdk.configuration import conf

PREFIX, ROUTE = "/driftloop", "drift"
DAG_PREFIX, MONITOR_TAG = "driftloop_", "drift monitor"


def url(path: str, *, absolute: bool = True) -> str:
    base = (conf.get("api", "base_url", fallback=None) or "").rstrip("/")
    return (base if absolute else urlsplit(base).path) + path


def page_of(monitor: str) -> str | None:
    """Inside Airflow's own frame, which asks for a login first. None if Airflow does not know its address."""
    address = url(f"/plugin/{ROUTE}{url(PREFIX, absolute=False)}/dags/{DAG_PREFIX}{monitor}")
    return address if "://" in address else None


class ReportLink(BaseOperatorLink):
    name = "Drift report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return url(f"{PREFIX}/dags/{ti_key.dag_id}/report")


class MLflowLink(BaseOperatorLink):
    name = "MLflow run"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return url(f"{PREFIX}/dags/{ti_key.dag_id}/mlflow")
