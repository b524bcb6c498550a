"""Puts the application together: every route behind a login, safe headers, and errors as pages."""

from http import HTTPStatus

from fastapi import Depends, FastAPI, Request
from fastapi.responses import HTMLResponse

from driftloop.errors import DriftloopError, InputError
from driftloop.report.pages import message_page
from driftloop.report.rendering import CONTENT_SECURITY_POLICY
from driftloop.web import routes
from driftloop.web.host import Host


class PageResponse(HTMLResponse):
    """HTML that is never cached, runs no script, and may be framed only by the server that sent it."""

    def __init__(self, content: str, status_code: int = HTTPStatus.OK, **_options: object) -> None:
        headers = {
            "Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'self'",
            "Cache-Control": "no-store",
        }
        super().__init__(content, status_code, headers)


def create_app(host: Host) -> FastAPI:
    """The pages. All need a login, and those of one monitor need access to its DAG too."""
    app = FastAPI(
        dependencies=[Depends(host.auth.require_login)],
        default_response_class=PageResponse,
        exception_handlers={DriftloopError: _error_page},
        # These three routes would not ask for a login.
        openapi_url=None,
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(routes.fleet_routes(host))
    for router in (routes.monitor_routes(host), routes.incident_routes(host)):
        app.include_router(router, prefix="/dags/{dag_id}", dependencies=[Depends(host.auth.require_view_access)])
    return app


async def _error_page(request: Request, error: DriftloopError) -> PageResponse:
    if not isinstance(error, InputError):
        status = HTTPStatus.SERVICE_UNAVAILABLE
    elif request.method == "GET":
        status = HTTPStatus.NOT_FOUND
    else:
        status = HTTPStatus.CONFLICT
    return PageResponse(message_page(f"{error}."), status)
