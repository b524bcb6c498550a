"""Commands about retraining."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftloop.cli.options import format_option, moment, monitor_file, open_monitor, output_file

if TYPE_CHECKING:
    from driftloop.pipeline.backtest.run import Backtest


def _answer(monitor: Path, approved: bool) -> None:
    from driftloop.pipeline.retraining import promotion

    with open_monitor(monitor) as context:
        record = promotion.waiting(context)
        outcome = promotion.advance(context, record.window_start, approved, "declined on the command line")
        click.echo(f"Version {record.challenger_version} of {context.monitor.registered.name}: {outcome}.")


@click.command()
@monitor_file
def approve(monitor: Path) -> None:
    """Promote the challenger that has passed the gate."""
    _answer(monitor, True)


@click.command()
@monitor_file
def decline(monitor: Path) -> None:
    """Keep the champion, although a challenger has passed the gate."""
    _answer(monitor, False)


@click.command()
@monitor_file
def rollback(monitor: Path) -> None:
    """Undo the latest promotion."""
    from driftloop.pipeline.retraining import promotion

    with open_monitor(monitor) as context:
        record = promotion.roll_back(context, "rolled back on the command line")
        click.echo(f"{context.sources.registry} is version {record.champion_version} again.")


@click.command()
@monitor_file
@format_option("table")
@click.option("--until", metavar="TIME", callback=moment, help="Replay only up to here.")
@click.option("--loss", type=click.Choice(["error", "brier", "log_loss", "mae", "mse"]), help="Default: error or mae.")
@click.option("--plot", type=output_file, help="Save a plot as this PNG, SVG or PDF file.")
def backtest(monitor: Path, form: str, until: datetime | None, loss: Any, plot: Path | None) -> None:
    """Replay history under Driftloop's retraining policy and three simple ones."""
    from driftloop.cli.output import progress, show, write
    from driftloop.config import load_monitor
    from driftloop.errors import InputError
    from driftloop.pipeline.backtest.run import backtest as replay
    from driftloop.pipeline.sources import Sources

    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir()):
        raise InputError(f"cannot save the plot as {plot}; give a .png, .svg or .pdf file in a folder that exists")
    with Sources(load_monitor(monitor), progress=progress) as sources:
        found = replay(sources, until, loss)
    rows = found.rows()
    if form == "table":
        worst = max(row["loss"] for row in rows) or 1
        bars = [row | {"": "\N{FULL BLOCK}" * round(40 * row["loss"] / worst)} for row in rows]
        show(bars, ("policy", "retrains", "loss", ""), f"Mean {found.loss} over {len(found.windows)} windows")
    else:
        write(rows, list(rows[0]), form)
    if plot:
        _plot(found, plot)


def _plot(found: "Backtest", path: Path) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes, ends = figure.subplots(), np.array([window.end for window in found.windows])
    for (policy, retrains, losses), style in zip(found.results, ("-", ":", "--", "-."), strict=True):
        so_far = losses.cumsum() / np.maximum(found.labelled.cumsum(), 1)
        axes.plot(ends, so_far, style, label=f"{policy} ({retrains} retrains)", linewidth=2.2 if style == "-" else 1.4)
    axes.set(ylabel=f"mean {found.loss} so far")
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
