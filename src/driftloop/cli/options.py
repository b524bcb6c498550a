"""Arguments and options that several commands share."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar, get_args

import click

OutputFormat = Literal["json", "csv", "table"]
Command = TypeVar("Command", bound=Callable[..., None])

monitor_file = click.argument("monitor", type=click.Path(path_type=Path))
output_file = click.Path(path_type=Path, dir_okay=False)
fail_on_alert = click.option(
    "--fail-on-alert", is_flag=True, help="Exit with status 1 on an alert. A notice is not one."
)


def format_option(default: OutputFormat) -> Callable[[Command], Command]:
    """`--format`, which the command receives as `output_format`."""
    formats = click.Choice(get_args(OutputFormat))
    return click.option("--format", "output_format", type=formats, default=default, show_default=True)


def time_option(name: str, help: str) -> Callable[[Command], Command]:
    """An option that takes a date or a time, which the command receives as a datetime."""
    return click.option(name, metavar="TIME", callback=_parse_time, help=help)


def _parse_time(_context: click.Context, _parameter: click.Parameter, value: str | None) -> datetime | None:
    from driftloop.config.fields import parse_moment

    if value is None:
        return None
    try:
        return parse_moment(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
