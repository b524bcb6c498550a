"""Fills in the Jinja templates, escaping every value."""

from functools import cache

import jinja2

from driftloop.report import charts, distribution, heat_map, words
from driftloop.report.links import NO_LINKS

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'"


def render(template: str, **values: object) -> str:
    """The HTML of `templates/<template>.html`."""
    return _environment().get_template(f"{template}.html").render(values)


@cache
def _environment() -> jinja2.Environment:
    """The templates, with the layout functions and the filters that they all may use."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("driftloop.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        charts=charts,
        heat_map=heat_map.heat_map,
        distribution_bars=distribution.distribution_bars,
        no_links=NO_LINKS,
        words=words,
        policy=CONTENT_SECURITY_POLICY,
    )
    environment.filters.update(number=words.number, local_time=words.local_time, age=words.age)
    return environment
