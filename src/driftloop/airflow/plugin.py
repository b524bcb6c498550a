"""Registers the pages with Airflow."""

from typing import TYPE_CHECKING, Literal

from airflow.plugins_manager import AirflowPlugin

from driftloop.airflow.links import MONITOR_TAG, PAGES_PREFIX, VIEW_ROUTE, server_path

if TYPE_CHECKING:
    from airflow.plugins_manager import ExternalViewDict
    from starlette.types import Receive, Scope, Send


async def pages(scope: "Scope", receive: "Receive", send: "Send") -> None:
    """The pages as an ASGI application. Every Airflow component loads plugins, so they are imported on first use."""
    from driftloop.airflow.routes import app

    await app(scope, receive, send)


def _navigation_entry() -> "ExternalViewDict":
    """The entry in Airflow's side bar, which opens the list of monitors."""
    return {"name": "Drift", "destination": "nav", "href": server_path(f"{PAGES_PREFIX}/"), "url_route": VIEW_ROUTE}


def _tab(destination: Literal["dag", "dag_run"], path: str) -> "ExternalViewDict":
    """A tab on the page of a monitor's DAG or DAG run. Airflow fills in {DAG_ID} and {RUN_ID}."""
    return {
        "name": "Drift",
        "destination": destination,
        "href": server_path(PAGES_PREFIX + path),
        "url_route": f"{VIEW_ROUTE}-{destination}",
        "applies_to": {"dag.tags.name": [MONITOR_TAG]},
    }


class DriftloopPlugin(AirflowPlugin):
    """Mounts the pages in the API server, and links to them from Airflow's interface."""

    name = "driftloop"
    fastapi_apps = [{"name": "Driftloop", "app": pages, "url_prefix": PAGES_PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        _navigation_entry(),
        _tab("dag", "/dags/{DAG_ID}"),
        _tab("dag_run", "/dags/{DAG_ID}/runs/{RUN_ID}"),
    ]
