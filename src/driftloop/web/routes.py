"""The routes of the pages. `create_app` mounts those of one monitor below its DAG, whose id they take as `dag_id`."""

from collections.abc import Collection
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import RedirectResponse, Response

from driftloop.errors import InputError
from driftloop.pipeline.incidents import respond
from driftloop.report import pages
from driftloop.store import records
from driftloop.store.store import Store
from driftloop.web.forms import SizeLimitedRoute, require_same_origin
from driftloop.web.host import Host

Button = Literal["acknowledge", "accept", "dismiss"]
_RESPONSES: dict[Button, records.Response] = {
    "acknowledge": "acknowledged",
    "accept": "accepted",
    "dismiss": "dismissed",
}


def fleet_routes(host: Host) -> APIRouter:
    """The list of the monitors whose DAGs the user may see."""
    router = APIRouter()

    @router.get("/")
    def fleet(dag_ids: Annotated[Collection[str], Depends(host.auth.visible_dag_ids)]) -> str:
        links_by_monitor = {
            dag_id.removeprefix(host.dag_prefix): host.links(dag_id)
            for dag_id in dag_ids
            if dag_id.startswith(host.dag_prefix)
        }
        return pages.fleet_page(host.database(), links_by_monitor)

    return router


def monitor_routes(host: Host) -> APIRouter:
    """A monitor's page, its columns' pages, its report, and the way to its MLflow run."""
    router = APIRouter()

    @router.get("")
    def monitor(dag_id: str, until: datetime | None = None) -> str:
        return pages.monitor_page(host.database(), host.monitor_name(dag_id), _with_zone(until), host.links(dag_id))

    @router.get("/runs/{run_id:path}")
    def monitor_at_run(dag_id: str, run_id: str) -> str:
        return monitor(dag_id, until=host.run_clock(dag_id, run_id))

    @router.get("/column")
    def column(
        dag_id: str, name: str = "", metric: str | None = None, segment: str = "", window: datetime | None = None
    ) -> str:
        return pages.column_page(
            host.database(),
            host.monitor_name(dag_id),
            column=name,
            metric=metric,
            segment=segment,
            window=_with_zone(window),
            links=host.links(dag_id),
        )

    @router.get("/report")
    def report(dag_id: str) -> str:
        return pages.monitor_page(host.database(), host.monitor_name(dag_id))

    @router.get("/mlflow")
    def mlflow_run(dag_id: str) -> Response:
        url = Store(host.database(), host.monitor_name(dag_id)).monitors.tracking_url()
        if not url:
            raise InputError("this monitor has published nothing to an MLflow server; set MLFLOW_TRACKING_URI to one")
        return RedirectResponse(url)

    return router


def incident_routes(host: Host) -> APIRouter:
    """An incident's page, and its form to acknowledge, accept or dismiss the incident."""
    router = APIRouter(route_class=SizeLimitedRoute)

    def require_own_page(request: Request) -> None:
        require_same_origin(request, host.public_netloc)

    @router.get("/incidents/{incident_id}")
    def incident(dag_id: str, incident_id: str, may_edit: Annotated[bool, Depends(host.auth.may_edit)]) -> str:
        name = host.monitor_name(dag_id)
        return pages.incident_page(host.database(), name, incident_id, may_edit, host.links(dag_id))

    form_guards = [Depends(host.auth.require_edit_access), Depends(require_own_page)]

    @router.post("/incidents/{incident_id}", dependencies=form_guards)
    def record_response(
        dag_id: str,
        incident_id: str,
        user_name: Annotated[str, Depends(host.auth.user_name)],
        response: Annotated[Button, Form()],
        note: Annotated[str, Form()] = "",
    ) -> Response:
        store = Store(host.database(), host.monitor_name(dag_id))
        storable_note = note.replace("\0", "")  # PostgreSQL cannot store NUL
        respond(store, incident_id, _RESPONSES[response], user_name, storable_note)
        return RedirectResponse(str(host.links(dag_id).incident(incident_id)), HTTPStatus.SEE_OTHER)

    return router


def _with_zone(moment: datetime | None) -> datetime | None:
    """A time without a zone is taken to be in UTC."""
    if moment is None or moment.tzinfo:
        return moment
    return moment.replace(tzinfo=UTC)
