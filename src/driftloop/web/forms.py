"""Guards for the routes that take a form."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute

# Room for the longest note that the page allows, with every character percent-encoded.
MAX_FORM_BYTES = 20_000


class SizeLimitedRoute(APIRoute):
    """A route that refuses a POST whose body is too large, or of unknown size, without reading it.

    This cannot be a dependency, because FastAPI reads and parses a form before it runs any.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_size_and_handle(request: Request) -> Response:
            if request.method == "POST" and not _has_small_body(request):
                raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The note is too long; shorten it.")
            return await handle(request)

        return check_size_and_handle


def _has_small_body(request: Request) -> bool:
    if "transfer-encoding" in request.headers:
        return False
    length = request.headers.get("content-length", "")
    return length.isdecimal() and int(length) <= MAX_FORM_BYTES


def require_same_origin(request: Request, public_netloc: str) -> None:
    """Refuse a form that another site submitted (cross-site request forgery).

    A browser says in these headers where a request came from, and a page cannot change them.
    """
    fetch_site = request.headers.get("sec-fetch-site")
    if fetch_site:
        is_same_origin = fetch_site == "same-origin"
    else:
        origin = urlsplit(request.headers.get("origin", "")).netloc
        is_same_origin = origin != "" and origin in (request.headers.get("host"), public_netloc)
    if not is_same_origin:
        raise HTTPException(HTTPStatus.FORBIDDEN, "This must be sent from the incident's own page.")
