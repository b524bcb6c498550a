"""The commands that set a project up."""

import json
from pathlib import Path

from driftloop.config import load_monitor
from tests.support import cli, evaluate_until, logs

ROOT = Path(__file__).parents[2]


def test_init_proposes_a_monitor_that_checks_and_runs(tmp_path, mlflow):
    frame = logs(40, 100).assign(request_id=lambda rows: rows.index, credit_score=700)
    frame.rename(columns={"score": "Churn Probability"}).to_csv(tmp_path / "my log.csv", index=False)
    assert cli("init", "project", "--from", "my log.csv", cwd=tmp_path).returncode == 0
    path = tmp_path / "project/include/monitors/my_log.yaml"
    monitor = load_monitor(path)
    assert (monitor.model.task, monitor.model.score) == ("binary", "Churn Probability")
    assert monitor.labels.arrived_at == "label_ts"
    assert (monitor.source.id, monitor.source.path) == ("request_id", "../../../my log.csv")
    assert len(evaluate_until(path, 40).windows) == 21
    assert cli("check", cwd=tmp_path / "project").returncode == 0

    path.write_text(path.read_text() + "features: [heet]\nretrain: {trainer: 'absent.py:train'}\n")
    broken = cli("check", path)
    assert broken.returncode == 2
    assert "Did you mean 'heat'" in broken.stdout
    assert "cannot load absent.py" in broken.stdout


def test_the_published_schema_is_current():
    assert json.loads(cli("schema").stdout) == json.loads((ROOT / "docs" / "monitor.schema.json").read_text())
