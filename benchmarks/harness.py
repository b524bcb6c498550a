"""What the benchmarks share: their command line, scratch folders, public data and Markdown output."""

import argparse
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests import postgres


def argument_parser(description, names=(), what="parts"):
    """A parser whose positional arguments, called `what`, choose among `names`. Giving none chooses them all."""

    def known(name):
        if name not in names:
            raise argparse.ArgumentTypeError(f"there is no {name!r}; choose from {', '.join(names)}")
        return name

    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if names:
        parser.add_argument(what, nargs="*", type=known, default=list(names), help=f"any of {', '.join(names)}")
    return parser


@contextmanager
def scratch_folder():
    """A temporary folder that is also Driftloop's home, so that no benchmark touches a real store."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, DRIFTLOOP_HOME=folder, DRIFTLOOP_STORE_URL="", MLFLOW_TRACKING_URI=""),
    ):
        yield Path(folder)


def postgres_server():
    """A PostgreSQL server of our own, on loopback, to be used in a `with`."""
    return postgres.Server(postgres.find() or postgres.fetch())


def data_folder():
    """The folder of public data sets."""
    if not os.environ.get("BENCHMARK_DATA"):
        raise SystemExit("this benchmark needs public data; set BENCHMARK_DATA to its folder (see docs/benchmarks.md)")
    return Path(os.environ["BENCHMARK_DATA"])


def print_header(title, *columns):
    """Begin a Markdown table."""
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
