"""Exit statuses, and what starting up imports."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests import postgres
from tests.support import cli, write

ROOT = Path(__file__).parents[2]


def test_bad_input_exits_with_2(tmp_path):
    result = cli("export", write(tmp_path), "metric")
    assert result.returncode == 2
    assert "Did you mean 'metrics'" in result.stderr


def test_a_service_that_is_down_exits_with_3_and_shows_no_password_or_traceback(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", f"postgresql://me:hunter2@127.0.0.1:{postgres.free_port()}/x")
    result = cli("run", write(tmp_path))
    assert result.returncode == 3
    assert "hunter2" not in result.stderr
    assert "Traceback" not in result.stderr


def test_help_and_parsing_dags_import_nothing_heavy_and_open_no_store(tmp_path, home, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    shutil.copytree(ROOT / "include" / "monitors", tmp_path / "monitors")
    script = """
import sys
import driftloop.cli.main
from driftloop.airflow import load_airflow_dags, retraining_airflow_dag
import driftloop.airflow.plugin
assert list(load_airflow_dags("monitors")) == ["driftloop_deliveries"] and retraining_airflow_dag("monitors")
assert not {"numpy", "scipy", "pandas", "mlflow", "great_expectations"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not home.exists()
