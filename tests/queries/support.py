"""A small store with results, for the tests of queries, reports and pages."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from driftloop.store.database import Database
from tests.support import between, evaluate_until, logs, write

SHIFT_DAY = 32
LAST_DAY = 34


@cache
def _store_file():
    frame = logs(LAST_DAY + 1, 300)
    frame.loc[between(frame, SHIFT_DAY), "heat"] += 10
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIFTLOOP_HOME", folder)
        evaluate_until(write(folder, frame, segments=["region"]), LAST_DAY + 1, read=False)
        with closing(sqlite3.connect(Path(folder) / "store.db")) as store:
            store.execute("VACUUM INTO ?", [f"{folder}/copy.db"])
        return (Path(folder) / "copy.db").read_bytes()


def drifted_store(folder):
    """A store of the monitor "demo", for use in a `with`. It has days 28 to 34, and `heat` is 10 higher from day 32."""
    path = folder / "drifted.db"
    path.write_bytes(_store_file())
    return closing(Database(f"sqlite:///{path}"))
