"""Writes a store that every later version must open: python -m tests.stores.make NAME

Add one for each new format or schema. Never replace one.
"""

import gzip
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.incidents import respond
from driftloop.pipeline.run import run
from tests.support import day, write

DAYS = 18


def monitor(folder):
    """Write the saved stores' monitor and its log, and return the monitor's path.

    The log is made without NumPy's generators, whose streams may change between versions.
    """
    row = np.arange((DAYS + 2) * 100)
    noise = [np.sin(row * row * step) for step in (0.731, 1.913, 2.377)]
    frame = pd.DataFrame({"ts": day(0) + pd.to_timedelta(row * 864, unit="s"), "a": noise[0].round(3)})
    frame["plan"], frame["score"] = np.where(noise[1] > 0, "free", "pro"), (frame["a"] + 1.1) / 2.2
    frame["prediction"], frame["label"] = (frame["a"] > 0).astype(int), (frame["a"] > noise[2]).astype(int)
    frame["label_ts"], frame["heat"] = frame["ts"] + pd.Timedelta(days=1), noise[1].round(2) + 2 * (row >= 1600)
    reference = {"start": f"{day(0):%F}", "end": f"{day(14):%F}"}
    return write(folder, frame, reference=reference, segments=["plan"], checks=["clusters", "ddm"])


def save_store(name):
    """Run the monitor on an empty SQLite store, and save the store beside this file as compressed SQL."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DRIFTLOOP_HOME"] = scratch
        os.environ.pop("DRIFTLOOP_STORE_URL", None)
        with open_context(load_monitor(monitor(scratch))) as context:
            run(replace(context, mlflow=None), day(DAYS))
            for incident in context.store.incidents.all_open():
                respond(context.store, incident.incident_id, "acknowledged", "ada", "looking")
        with closing(sqlite3.connect(Path(scratch) / "store.db")) as connection:
            dump = "\n".join(connection.iterdump())
    with (Path(__file__).parent / f"{name}.sql.gz").open("xb") as file:
        file.write(gzip.compress(dump.encode(), mtime=0))


if __name__ == "__main__":
    save_store(sys.argv[1])
