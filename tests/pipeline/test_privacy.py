"""A run sends nothing anywhere, and stores nothing of a sensitive column."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from driftloop.pipeline import environment
from driftloop.report import pages
from driftloop.store import codec, tables
from driftloop.store.database import Database
from tests.support import TRAINER, between, day, evaluate_until, features, logs, write

RUN_WITHOUT_SOCKETS = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print(event, arguments, file=sys.stderr)
        os._exit(9)
sys.addaudithook(refuse)
import driftloop.__main__
"""


def test_a_whole_run_opens_no_connection(tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    path = write(tmp_path, logs(35, 300, flip_from=30), retrain={"trainer": "train.py:train", "promote": "auto"})
    command = [sys.executable, "-c", RUN_WITHOUT_SOCKETS, "run", path, "--until", f"{day(35):%F}"]
    # Libraries keep their telemetry quiet where they see a test or CI, so they are not told.
    bare_environment = {"DRIFTLOOP_HOME": str(environment.home()), "HOME": str(tmp_path)}
    done = subprocess.run(command, env=bare_environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "promoted" in done.stdout


def decompress(cell):
    """The MessagePack inside a cell that the codec wrote. Any other cell is left as it is."""
    if isinstance(cell, bytes) and cell.startswith(b"\1\0"):
        return pa.decompress(cell[10:], int.from_bytes(cell[2:10], "little"), "zstd", asbytes=True)
    return cell


def every_cell(database):
    rows = [row for table in tables.metadata.tables.values() for row in database.read(sa.select(table))]
    return [decompress(cell) for row in rows for cell in row]


def test_a_sensitive_column_is_watched_but_its_values_are_stored_nowhere(tmp_path):
    frame = features(logs(32, 300))
    frame["Illness"] = np.where(between(frame, 31), "secret-new", "secret-" + frame.pop("plan"))
    frame["salary"] = frame.pop("heat").round() * 1000 + 0.625
    (tmp_path / "suite.json").write_text('{"expectations": []}')
    path = write(tmp_path, frame, sensitive=["illness", "salary"], validation={"suite": "suite.json"})
    # Since validation is skipped, the samples for the user's suite stay in the store.
    assert evaluate_until(path, 32).incidents["top_column"].tolist() == ["Illness"]
    with closing(Database(environment.store_url())) as database:
        cells = every_cell(database)
        page = pages.monitor_page(database, "demo")
        samples = [codec.decode_table(row.sample) for row in database.read(sa.select(tables.profiles.c.sample))]
    assert "secret" not in f"{cells}{page}{[sample.to_pydict() for sample in samples]}"
    assert all(value.startswith("group ") for sample in samples for value in sample["salary"].to_pylist())
