"""Where the pages are in Airflow, and the task buttons that lead to them."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.configuration import conf

if TYPE_CHECKING:
    from airflow.sdk.types import TaskInstanceKey

PAGES_PREFIX = "/driftloop"  # where the API server mounts the pages
VIEW_ROUTE = "drift"  # Airflow's interface shows them in a frame at /plugin/<this>
DAG_PREFIX = "driftloop_"  # a monitor's DAG id is this followed by its name
MONITOR_TAG = "drift monitor"  # DAGs with this tag get a Drift tab


def server_url(path: str) -> str:
    """The address of a path on Airflow's API server. It is only the path if `[api] base_url` is not set."""
    base_url = conf.get("api", "base_url", fallback=None) or ""
    return base_url.rstrip("/") + path


def server_path(path: str) -> str:
    """As `server_url`, without the scheme and the host."""
    return urlsplit(server_url("")).path + path


def page_of(monitor: str) -> str | None:
    """The address of a monitor's page for a notification, or None if Airflow does not know its own address.

    It opens inside Airflow's frame, which asks for a login first.
    """
    address = server_url(f"/plugin/{VIEW_ROUTE}{server_path(PAGES_PREFIX)}/dags/{DAG_PREFIX}{monitor}")
    return address if "://" in address else None


class ReportLink(BaseOperatorLink):
    """A task's button that opens its monitor's report."""

    name = "Drift report"

    def get_link(self, operator: BaseOperator, *, ti_key: "TaskInstanceKey") -> str:
        return server_url(f"{PAGES_PREFIX}/dags/{ti_key.dag_id}/report")


class MLflowLink(BaseOperatorLink):
    """A task's button that opens its monitor's run in MLflow."""

    name = "MLflow run"

    def get_link(self, operator: BaseOperator, *, ti_key: "TaskInstanceKey") -> str:
        return server_url(f"{PAGES_PREFIX}/dags/{ti_key.dag_id}/mlflow")
