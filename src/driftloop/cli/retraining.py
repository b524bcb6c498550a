"""Commands about retraining."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from driftloop.cli.monitor_context import open_monitor
from driftloop.cli.options import OutputFormat, format_option, monitor_file, output_file, time_option
from driftloop.core.tasks.registry import Loss
from driftloop.errors import InputError

if TYPE_CHECKING:
    from driftloop.pipeline.backtest.run import Backtest
    from driftloop.pipeline.context import RunContext

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_LINE_STYLES = ("-", ":", "--", "-.")  # one for each policy; Driftloop's own comes first
_LONGEST_BAR = 40


@click.command()
@monitor_file
def approve(monitor: Path) -> None:
    """Promote the challenger that has passed the gate."""
    _answer(monitor, approved=True)


@click.command()
@monitor_file
def decline(monitor: Path) -> None:
    """Keep the champion, although a challenger has passed the gate."""
    _answer(monitor, approved=False)


def _answer(monitor: Path, *, approved: bool) -> None:
    from driftloop.pipeline.retraining import promotion

    with _open_and_report(monitor) as context:
        retrain = promotion.answer(context, approved=approved, decline_reason="declined on the command line")
        click.echo(f"Version {retrain.challenger_version} of {context.monitor.registered.name}: {retrain.outcome}.")


@contextmanager
def _open_and_report(monitor: Path) -> Iterator["RunContext"]:
    """The monitor's context. What becomes of a retrain within the block is sent to people and to MLflow."""
    from driftloop.pipeline.steps.report import reporting_changes

    with open_monitor(monitor) as context, reporting_changes(context):
        yield context


@click.command()
@monitor_file
def rollback(monitor: Path) -> None:
    """Undo the latest promotion."""
    from driftloop.pipeline.retraining import promotion

    with _open_and_report(monitor) as context:
        retrain = promotion.roll_back(context, "rolled back on the command line")
        click.echo(f"{context.registry} is version {retrain.champion_version} again.")


@click.command()
@monitor_file
@format_option("table")
@time_option("--until", help="Replay only up to here.")
@click.option("--loss", type=click.Choice(get_args(Loss)), help="Default: error or mae.")
@click.option("--plot", type=output_file, help="Save a plot as this PNG, SVG or PDF file.")
def backtest(
    monitor: Path, output_format: OutputFormat, until: datetime | None, loss: Loss | None, plot: Path | None
) -> None:
    """Replay history under Driftloop's retraining policy and three simple ones."""
    from driftloop.cli.output import print_rows, progress
    from driftloop.config import load_monitor
    from driftloop.pipeline.backtest.run import backtest as run_backtest
    from driftloop.pipeline.sources import Sources

    if plot and (plot.suffix.lower() not in _PLOT_SUFFIXES or not plot.parent.is_dir()):
        raise InputError(f"cannot save the plot as {plot}; give a .png, .svg or .pdf file in a folder that exists")
    with Sources(load_monitor(monitor)) as sources:
        result = run_backtest(sources, until, loss, progress)
    if output_format == "table":
        _print_losses(result)
    else:
        rows = result.rows()
        print_rows(rows, list(rows[0]), output_format)
    if plot:
        _save_plot(result, plot)


def _print_losses(backtest: "Backtest") -> None:
    """Print each policy's mean loss, with a bar in proportion to it."""
    from driftloop.cli.output import print_table

    rows = backtest.rows()
    worst_loss = max(row["loss"] for row in rows) or 1
    rows_with_bars = [{**row, "": "\N{FULL BLOCK}" * round(_LONGEST_BAR * row["loss"] / worst_loss)} for row in rows]
    title = f"Mean {backtest.loss} over {len(backtest.windows)} windows"
    print_table(rows_with_bars, ("policy", "retrains", "loss", ""), title)


def _save_plot(backtest: "Backtest", path: Path) -> None:
    """Plot each policy's mean loss so far against time."""
    import numpy as np
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    ends = np.array([window.end for window in backtest.windows])
    rows_so_far = np.maximum(backtest.labelled.cumsum(), 1)
    for result, style in zip(backtest.results, _LINE_STYLES, strict=True):
        axes.plot(
            ends,
            result.losses.cumsum() / rows_so_far,
            style,
            label=f"{result.policy} ({result.retrains} retrains)",
            linewidth=2.2 if style == "-" else 1.4,
        )
    axes.set(ylabel=f"mean {backtest.loss} so far")
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
