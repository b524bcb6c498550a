"""The pages' routes. Airflow protects none of a plugin's routes, so each asks for a login and for access to its DAG."""

from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any
from urllib.parse import parse_qs, urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.models import DagRun
from airflow.utils.session import create_session
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from sqlalchemy import select

from driftloop.airflow.links import DAG_PREFIX, PREFIX, url
from driftloop.config.fields import parse_moment
from driftloop.errors import DriftloopError, InputError
from driftloop.pipeline import environment
from driftloop.report import POLICY, pages, render
from driftloop.store.database import Database
from driftloop.store.incidents import Incidents
from driftloop.store.monitors import Monitors

_MOST_BYTES = 20_000
_ROOT = url(PREFIX, absolute=False)


class Page(HTMLResponse):
    def __init__(self, content: str, status_code: int = 200, **_: Any) -> None:
        policy = f"{POLICY}; frame-ancestors 'self'"
        super().__init__(content, status_code, {"Content-Security-Policy": policy, "Cache-Control": "no-store"})


app = FastAPI(
    dependencies=[Depends(requires_authenticated())], default_response_class=Page,
    openapi_url=None, docs_url=None, redoc_url=None,
)  # fmt: skip
of_dag = APIRouter(prefix="/dags/{dag_id}", dependencies=[Depends(requires_access_dag("GET"))])


@cache
def _store() -> Database:
    return Database(environment.store_url(), timeout=30)


def _monitor(dag_id: str) -> str:
    name = dag_id.removeprefix(DAG_PREFIX)
    if name == dag_id or Monitors(_store(), name).get() is None:
        raise InputError(f"{dag_id} has no results; if it is a monitor's DAG, run it first")
    return name


def _links(dag_id: str) -> dict[str, str]:
    return {"root": _ROOT, "base": f"{_ROOT}/dags/{dag_id}"}


def _utc(moment: datetime | None) -> datetime | None:
    return moment and (moment if moment.tzinfo else moment.replace(tzinfo=UTC))


@app.exception_handler(DriftloopError)
def _explain(request: Request, error: DriftloopError) -> Response:
    status = 503 if not isinstance(error, InputError) else 404 if request.method == "GET" else 409
    return Page(render("message", message=f"{error}."), status)


@app.get("/")
def fleet(user: GetUserDep) -> str:
    allowed = get_auth_manager().get_authorized_dag_ids(user=user)
    names = {dag_id.removeprefix(DAG_PREFIX) for dag_id in allowed if dag_id.startswith(DAG_PREFIX)}
    return render("fleet", monitors=pages.fleet(_store(), names), root=_ROOT)


@of_dag.get("")
def monitor(dag_id: str, until: datetime | None = None) -> str:
    return pages.monitor_page(_store(), _monitor(dag_id), _utc(until), **_links(dag_id))


@of_dag.get("/runs/{run_id:path}")
def run(dag_id: str, run_id: str) -> str:
    """The monitor up to that run's clock."""
    with create_session() as session:
        query = select(DagRun.conf, DagRun.run_after).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id)
        conf, clock = session.execute(query).first() or (None, None)
    try:
        return monitor(dag_id, parse_moment(conf["until"]) if conf and conf.get("until") else clock)
    except ValueError as error:
        raise InputError(str(error)) from None


@of_dag.get("/column")
def column(
    dag_id: str, name: str = "", metric: str | None = None, segment: str = "", window: datetime | None = None
) -> str:
    return pages.column_page(_store(), _monitor(dag_id), name, metric, segment, _utc(window), **_links(dag_id))


@of_dag.get("/report")
def report(dag_id: str) -> str:
    return pages.monitor_page(_store(), _monitor(dag_id))


@of_dag.get("/mlflow")
def mlflow(dag_id: str) -> Response:
    if address := Monitors(_store(), _monitor(dag_id)).get().tracking_url:
        return RedirectResponse(address)
    raise InputError("this monitor has published nothing to an MLflow server; set MLFLOW_TRACKING_URI to one")


@of_dag.get("/incidents/{incident_id}")
def incident(dag_id: str, incident_id: str, request: Request, user: GetUserDep) -> str:
    try:
        requires_access_dag("PUT")(request, user)
        may_edit = True
    except HTTPException:
        may_edit = False
    return pages.incident_page(_store(), _monitor(dag_id), incident_id, may_edit, **_links(dag_id))


async def _own_form(request: Request) -> dict[str, list[str]]:
    """A browser says where a request came from, and another site cannot make it lie."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin", "")
    ours = (request.headers.get("host"), urlsplit(url("")).netloc or None)
    if not (site == "same-origin" if site else urlsplit(origin).netloc in ours):
        raise HTTPException(403, "This must be sent from the incident's own page.")
    if not 0 < int(request.headers.get("content-length", 0)) <= _MOST_BYTES:
        raise HTTPException(413, "The note is too long; shorten it.")
    return parse_qs((await request.body()).decode(errors="replace"))


@of_dag.post("/incidents/{incident_id}", dependencies=[Depends(requires_access_dag("PUT"))])
def respond(
    dag_id: str, incident_id: str, user: GetUserDep, form: Annotated[dict[str, list[str]], Depends(_own_form)]
) -> Response:
    responses = Incidents(_store(), _monitor(dag_id))
    note = ": ".join([user.get_name(), *form.get("note", [])[:1]]).replace("\0", "")
    if form.get("response") == ["accept"]:
        responses.acceptable(incident_id)
        responses.record(incident_id, "to_accept", note)
    else:
        responses.incident(incident_id)
        responses.record(incident_id, "acknowledged", note)
    return RedirectResponse(f"{_links(dag_id)['base']}/incidents/{incident_id}", 303)


app.include_router(of_dag)
