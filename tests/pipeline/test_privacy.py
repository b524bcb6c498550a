"""A run sends nothing anywhere, and stores nothing of a sensitive column."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from driftloop.pipeline import environment
from driftloop.report import pages
from driftloop.store.database import Database
from tests.personal_logs import stored_text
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


@pytest.mark.slow
def test_a_whole_run_opens_no_connection(tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    path = write(tmp_path, logs(35, 300, flip_from=30), retrain={"trainer": "train.py:train", "promote": "auto"})
    command = [sys.executable, "-c", RUN_WITHOUT_SOCKETS, "run", path, "--until", f"{day(35):%F}"]
    # Libraries keep their telemetry quiet where they see a test or CI, so they are not told.
    bare_environment = {"DRIFTLOOP_HOME": str(environment.home()), "HOME": str(tmp_path)}
    done = subprocess.run(command, env=bare_environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "promoted" in done.stdout


def test_a_sensitive_column_is_watched_but_its_values_are_stored_nowhere(tmp_path):
    frame = features(logs(32, 300))
    frame["Illness"] = np.where(between(frame, 31), "secret-new", "secret-" + frame.pop("plan"))
    frame["salary"] = frame.pop("heat").round() * 1000 + 0.625
    path = write(tmp_path, frame, sensitive=["illness", "salary"])
    views = evaluate_until(path, 32)
    assert views.incidents["top_column"].tolist() == ["Illness"]
    with closing(Database(environment.store_url())) as database:
        page = pages.monitor_page(database, "demo")
    assert "secret" not in stored_text() + page
    # Anyone can work out a value's group, so that is hidden too.
    assert not views.metrics["metric"].str.contains("group").any()
