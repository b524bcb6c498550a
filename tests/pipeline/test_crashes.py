"""Runs that are killed, or whose services fail under them."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import crashes
from driftloop.errors import ServiceError
from driftloop.store.results import Results
from tests import postgres as pg
from tests.support import Views, cli, day, evaluate_until, features, logs, write

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_a_run_that_is_killed_at_random_points_ends_as_an_undisturbed_one():
    command = [sys.executable, "-m", crashes.__name__, "--kills", "8"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_postgres_restarting_in_the_middle_of_a_write_loses_nothing(tmp_path, server, monkeypatch):
    with pg.Server(server.binaries) as own_server:
        url = own_server.new_database()
        monkeypatch.setenv("WAREHOUSE", url)
        pg.load(url, "log", features(logs(36, 100)))
        path = write(tmp_path, source={"url_env": "WAREHOUSE", "table": "log", "timestamp": "ts"})
        undisturbed = evaluate_until(path, 36)
        finish_window = Results._finish_window

        def stop_the_server_on_day_31(results, connection, start):
            if start == day(31):
                own_server.stop()
            finish_window(results, connection, start)

        monkeypatch.setenv("DRIFTLOOP_STORE_URL", url)
        with monkeypatch.context() as patch, pytest.raises(ServiceError, match="store"):
            patch.setattr(Results, "_finish_window", stop_the_server_on_day_31)
            evaluate_until(path, 36)
        own_server.start()
        assert len(Views(path).windows) == 3
        evaluate_until(path, 36).assert_same(undisturbed)


def test_an_mlflow_that_never_answers_does_not_stop_monitoring(tmp_path, monkeypatch):
    path = write(tmp_path, features(logs(30, 100)))
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{silent_server.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        done = cli("run", path, "--until", f"{day(30):%F}")
    assert done.returncode == 3
    assert len(Views(path).windows) == 2
    assert "hunter2" not in done.stderr
