"""Pages and reports as self-contained HTML: no scripts, and nothing loaded from elsewhere."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import jinja2

from driftloop.report import charts, words

POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.globals.update(charts=charts, words=words, policy=POLICY)
    environment.filters.update(number=words.number, when=_when, ago=_ago)
    return environment


def _when(moment: datetime | None, zone: str = "UTC") -> str:
    if moment is None:
        return ""
    local = moment.astimezone(ZoneInfo(zone))
    return f"{local.day} {local:%b %Y %H:%M}".removesuffix(" 00:00")


def _ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    age = datetime.now(UTC) - moment
    for unit, length in (("days", timedelta(days=1)), ("hours", timedelta(hours=1))):
        if age >= 2 * length:
            return f"{age // length:,} {unit} ago"
    return f"{max(age // timedelta(minutes=1), 0)} min ago"


def render(page: str, **values: Any) -> str:
    """With no `base`, the address of the monitor's page, it has no links or buttons."""
    return _environment().get_template(f"{page}.html").render({"base": None, "root": None} | values)
