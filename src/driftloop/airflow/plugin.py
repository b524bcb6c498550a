"""Registers the pages with Airflow. Every component loads plugins, so the pages are imported on first use."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from driftloop.airflow.links import MONITOR_TAG, PREFIX, ROUTE, url


async def pages(scope: Any, receive: Any, send: Any) -> None:
    from driftloop.airflow.routes import app

    await app(scope, receive, send)


def _tab(destination: str, path: str) -> Any:
    return {
        "name": "Drift", "destination": destination, "href": url(f"{PREFIX}/dags/{{DAG_ID}}{path}", absolute=False),
        "url_route": f"{ROUTE}-{destination}", "applies_to": {"dag.tags.name": [MONITOR_TAG]},
    }  # fmt: skip


class DriftloopPlugin(AirflowPlugin):
    name = "driftloop"
    fastapi_apps = [{"name": "Driftloop", "app": pages, "url_prefix": PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Drift", "destination": "nav", "href": url(f"{PREFIX}/", absolute=False), "url_route": ROUTE},
        _tab("dag", ""),
        _tab("dag_run", "/runs/{RUN_ID}"),
    ]
