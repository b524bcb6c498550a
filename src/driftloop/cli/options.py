"""Arguments that several commands share."""

from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from driftloop.pipeline.context import RunContext

monitor_file = click.argument("monitor", type=click.Path(path_type=Path))
output_file = click.Path(path_type=Path, dir_okay=False)
fail_on_alert = click.option("--fail-on-alert", is_flag=True, help="Exit with status 1 if there is drift.")


def moment(_context: click.Context, _parameter: click.Parameter, value: str | None) -> datetime | None:
    from driftloop.config.fields import parse_moment

    try:
        return None if value is None else parse_moment(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def open_monitor(path: Path) -> "AbstractContextManager[RunContext]":
    from driftloop.config import load_monitor

    monitor = load_monitor(path)
    from driftloop.cli.output import progress
    from driftloop.pipeline.context import open_context

    return open_context(monitor, progress=progress)


def format_option(default: str) -> Any:
    return click.option(
        "--format", "form", type=click.Choice(["json", "csv", "table"]), default=default, show_default=True
    )
