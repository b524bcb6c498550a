"""The command that prints a monitor's generated suite."""

import json
from pathlib import Path

import click

from driftloop.cli.monitor_context import open_monitor
from driftloop.cli.options import monitor_file


@click.command()
@monitor_file
def suite(monitor: Path) -> None:
    """Print a Great Expectations suite, as JSON, for validating the logs upstream.

    It is generated from the monitor's baseline. If none is stored, one is fitted and not kept.
    """
    from driftloop.pipeline.generated_suite import export_suite

    with open_monitor(monitor) as context:
        click.echo(json.dumps(export_suite(context), indent=2))
