"""The `driftloop` command: its subcommands, and how errors become exit statuses."""

import atexit
import gc
import logging
import os
import sys

import click

from driftloop.cli import monitors, project, retraining, tables
from driftloop.errors import DriftloopError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="driftloop")
def driftloop() -> None:
    """Drift monitoring for ML models.

    Exit status: 0 done, drift or not; 1 drift, under --fail-on-alert; 2 bad input; 3 a service failed.
    """


for _module in (monitors, retraining, tables, project):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            driftloop.add_command(_command)


def main() -> None:
    # Imports and result rows make many objects and few cycles, so the collector's default pace is wasted.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)
    handler = logging.StreamHandler()
    logger = logging.getLogger("driftloop")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        driftloop(prog_name="driftloop")
    except DriftloopError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status)
    except Exception:
        # Python's own status for a crash is 1, which here means drift.
        logger.exception("Driftloop failed unexpectedly. Stored results are intact; please report this.")
        sys.exit(os.EX_SOFTWARE)
