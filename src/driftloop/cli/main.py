"""The `driftloop` command: its subcommands, and how errors become exit statuses."""

import atexit
import gc
import logging
import os
import sys

import click

from driftloop.cli import forget, monitors, project, results, retraining, suite
from driftloop.errors import DriftloopError

logger = logging.getLogger("driftloop")

COMMANDS = [
    project.init,
    project.check,
    project.schema,
    project.grant,
    project.demo,
    project.up,
    monitors.run,
    monitors.acknowledge,
    monitors.accept,
    monitors.dismiss,
    forget.forget,
    results.status,
    results.export,
    results.report,
    results.compare,
    suite.suite,
    retraining.approve,
    retraining.decline,
    retraining.rollback,
    retraining.backtest,
]


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="driftloop")
def driftloop() -> None:
    """Drift monitoring for ML models.

    Exit status: 0 done, drift or not; 1 an alert, under --fail-on-alert; 2 bad input; 3 a service failed.
    """


def main() -> None:
    """Run the command, and turn any error into a message and an exit status."""
    _collect_garbage_less_often()
    _log_to_stderr()
    try:
        driftloop(prog_name="driftloop")
    except DriftloopError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status)
    except Exception:
        # Python's own status for a crash is 1, which here means an alert.
        logger.exception("Driftloop failed unexpectedly. Stored results are intact; please report this.")
        sys.exit(os.EX_SOFTWARE)


def _collect_garbage_less_often() -> None:
    """Imports and result rows make many objects and few cycles, so the collector's default pace is wasted."""
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)  # skips the last collection, as the process ends


def _log_to_stderr() -> None:
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
