"""The commands, as a user runs them."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from driftloop.config import load_monitor
from driftloop.pipeline.onboarding.propose import propose
from tests import engines
from tests import postgres as pg
from tests.support import between, cli, day, features, judge, logs, write

ROOT = Path(__file__).parents[2]


def drifted(rows=200):
    frame = features(logs(31, rows)).rename(columns={"b": "=cmd()"})
    frame.loc[between(frame, 30), "=cmd()"] += 2
    return frame


def test_run_export_status_and_their_exit_statuses(tmp_path, mlflow, monkeypatch):
    path = write(tmp_path, drifted())
    first = cli("run", path, "--until", f"{day(31):%F}")
    assert (first.returncode, "3 new windows" in first.stdout) == (0, True), first.stderr
    assert cli("run", path, "--until", f"{day(31):%F}", "--fail-on-alert").returncode == 1
    assert json.loads(cli("export", path, "windows").stdout)[0]["window_start"] == "2025-02-03T00:00:00Z"
    (incident,) = csv.DictReader(io.StringIO(cli("export", path, "incidents", "--format", "csv").stdout))
    assert (incident["top_column"], incident["summary"][:7]) == ("'=cmd()", "'=cmd()")
    (row,) = json.loads(cli("status", "--format", "json").stdout)
    assert (row["status"], row["open_incidents"]) == ("stale", 1)
    assert "Did you mean 'metrics'" in (wrong := cli("export", path, "metric")).stderr
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", f"postgresql://me:hunter2@127.0.0.1:{pg.free_port()}/x")
    down = cli("run", path)
    assert (wrong.returncode, down.returncode, "hunter2" in down.stderr, "Traceback" in down.stderr) == (
        2,
        3,
        False,
        False,
    )


def test_reports_are_self_contained_and_do_not_grow_with_the_rows(tmp_path):
    sizes = []
    for rows in (2000, 200_000):
        for name, seed in (("old", 0), ("new", 1)):
            logs(25, rows // 25, seed).rename(columns={"a": "<script>"}).to_parquet(tmp_path / f"{name}.parquet")
        assert "<script>" in cli("compare", "old.parquet", "new.parquet", "--html", "c.html", cwd=tmp_path).stdout
        sizes.append(len(page := (tmp_path / "c.html").read_text()))
    assert sizes[1] == pytest.approx(sizes[0], rel=0.05)
    judge(path := write(tmp_path, drifted()), 31)
    assert cli("report", path, cwd=tmp_path).returncode == 0
    report = (tmp_path / "demo.html").read_text()
    assert "=cmd() rose from about" in report
    assert not re.search("<script|src=|href=|https?:", page + report)


def test_init_proposes_a_monitor_that_checks_and_runs(tmp_path, mlflow):
    frame = logs(40, 100).assign(request_id=lambda rows: rows.index, credit_score=700)
    frame.rename(columns={"score": "Churn Probability"}).to_csv(tmp_path / "my log.csv", index=False)
    assert cli("init", "project", "--from", "my log.csv", cwd=tmp_path).returncode == 0
    path = tmp_path / "project/include/monitors/my_log.yaml"
    monitor = load_monitor(path)
    assert (monitor.model.task, monitor.model.score, monitor.labels.arrived_at) == (
        "binary",
        "Churn Probability",
        "label_ts",
    )
    assert (monitor.source.id, monitor.source.path) == ("request_id", "../../../my log.csv")
    assert len(judge(path, 40).windows) == 21
    assert cli("check", cwd=tmp_path / "project").returncode == 0
    path.write_text(path.read_text() + "features: [heet]\nretrain: {trainer: 'absent.py:train'}\n")
    broken = cli("check", path)
    assert (broken.returncode, "Did you mean 'heat'" in broken.stdout, "cannot load absent.py" in broken.stdout) == (
        2,
        True,
        True,
    )


def test_a_table_gets_a_proposal_too(postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres)
    pg.load(postgres, "log", features(logs(4, 1000)).rename(columns={"a": "forecast"}))
    found = yaml.safe_load(propose("m", {"url_env": "WAREHOUSE", "table": "log"}, {"label": "heat"}, None))
    assert (found["window"], found["model"]) == ("1h", {"task": "regression", "prediction": "forecast"})


def test_the_published_schema_is_current_and_fits_the_example():
    schema = json.loads(cli("schema").stdout)
    assert schema == json.loads((ROOT / "docs" / "monitor.schema.json").read_text())
    example = yaml.safe_load((ROOT / "include/monitors/deliveries.yaml").read_text())
    jsonschema.validate(example | {"checks": ["ddm"], "segments": "zone"}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(example | {"windwo": "1d"}, schema)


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


def test_sqlite_is_refused_where_workers_do_not_share_it(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("AIRFLOW__CORE__EXECUTOR", "KubernetesExecutor")
    script = f"from driftloop.airflow.runtime import session_of; session_of({str(write(tmp_path))!r}).__enter__()"
    assert (
        "set DRIFTLOOP_STORE_URL"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_the_demo_tells_its_story(home):
    played = cli("demo")
    assert played.returncode == 0, played.stderr
    assert all(words in played.stdout for words in ("Fahrenheit to Celsius", "fix_data", "concept", "promoted"))
    accuracies = [float(found) for found in re.findall(r"^20.* (\d+\.\d)%$", played.stdout, re.MULTILINE)]
    assert accuracies[-1] > min(accuracies[-4:]) + 10
    assert (home / "demo" / "report.html").exists()


def test_the_compose_file_is_valid_with_loopback_ports_and_no_fixed_password(tmp_path):
    engines.require("docker-compose", shutil.which("docker-compose"), "install it")
    subprocess.run(["make", "-f", ROOT / "Makefile", ".env"], cwd=tmp_path, check=True)
    command = ["docker-compose", "-f", ROOT / "docker-compose.yaml", "--profile", "*"]
    assert subprocess.run([*command, "--env-file", "/dev/null", "config"], capture_output=True).returncode
    found = subprocess.run([*command, "--env-file", tmp_path / ".env", "config"], capture_output=True, check=True)
    services = yaml.safe_load(found.stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert all("healthcheck" in service for service in services.values() if service["restart"] != "no")
