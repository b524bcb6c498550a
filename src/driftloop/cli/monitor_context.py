"""Opens the monitor that a command is given."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from driftloop.pipeline.context import RunContext


def open_monitor(path: Path) -> "AbstractContextManager[RunContext]":
    """The context of the monitor in this file, with progress bars."""
    from driftloop.config import load_monitor

    monitor = load_monitor(path)
    # These are slow to import, so a mistake in the file is reported first.
    from driftloop.cli.output import progress
    from driftloop.pipeline.context import open_context

    return open_context(monitor, progress=progress)
