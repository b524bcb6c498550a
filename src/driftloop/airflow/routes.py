"""The pages as Airflow's API server hosts them.

Airflow protects none of a plugin's routes, so the pages are given its own checks of login and of access to a DAG.
"""

from datetime import datetime
from functools import cache
from urllib.parse import urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.models import DagRun
from airflow.utils.session import create_session
from fastapi import HTTPException, Request
from sqlalchemy import select

from driftloop.airflow.links import DAG_PREFIX, PAGES_PREFIX, server_path, server_url
from driftloop.config.fields import parse_moment
from driftloop.errors import InputError
from driftloop.pipeline import environment
from driftloop.store.database import Database
from driftloop.web.app import create_app
from driftloop.web.host import Auth, Host

_STATEMENT_TIMEOUT_SECONDS = 30
_require_edit_access = requires_access_dag("PUT")


def _may_edit(request: Request, user: GetUserDep) -> bool:
    try:
        _require_edit_access(request, user)
    except HTTPException:
        return False
    return True


def _user_name(user: GetUserDep) -> str:
    return user.get_name()


def _visible_dag_ids(user: GetUserDep) -> set[str]:
    return get_auth_manager().get_authorized_dag_ids(user=user)


@cache
def _database() -> Database:
    return Database(environment.store_url(), timeout=_STATEMENT_TIMEOUT_SECONDS)


def _run_clock(dag_id: str, run_id: str) -> datetime | None:
    """The time up to which a DAG run evaluated: the `until` that it was given, or else when it was due."""
    query = select(DagRun.conf, DagRun.run_after).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id)
    with create_session() as session:
        run = session.execute(query).first()
    if run is None:
        return None
    if not run.conf or not run.conf.get("until"):
        return run.run_after
    try:
        return parse_moment(run.conf["until"])
    except ValueError as error:
        raise InputError(str(error)) from None


app = create_app(
    Host(
        auth=Auth(
            require_login=requires_authenticated(),
            require_view_access=requires_access_dag("GET"),
            require_edit_access=_require_edit_access,
            may_edit=_may_edit,
            user_name=_user_name,
            visible_dag_ids=_visible_dag_ids,
        ),
        root_path=server_path(PAGES_PREFIX),
        public_netloc=urlsplit(server_url("")).netloc,
        dag_prefix=DAG_PREFIX,
        database=_database,
        run_clock=_run_clock,
    )
)
