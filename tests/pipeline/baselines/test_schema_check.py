"""Columns that go from the logs, or change type."""

from tests import postgres as pg
from tests.support import features, logs, run, write


def test_a_dropped_column_is_a_schema_break(tmp_path, mlflow):
    frame = logs(37, 300, flip_from=30)
    run(write(tmp_path, frame), 35)
    views = run(write(tmp_path, frame.drop(columns="heat")), 37)
    failed = views.validations[~views.validations["success"]]
    assert failed[["expectation", "column_name"]].drop_duplicates().to_numpy().tolist() == [["column", "heat"]]
    assert views.decisions["action"].tolist()[-3:] == ["retrain", "fix_data", "fix_data"]
    assert views.incidents["kind"].tolist() == ["concept", "data_fault"]


def test_a_retyped_column_is_a_schema_break(tmp_path, postgres, mlflow, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres)
    pg.load(postgres, "log", features(logs(30, 100)))
    path = write(tmp_path, source={"url_env": "WAREHOUSE", "table": "log", "timestamp": "ts"})
    assert run(path, 29).validations["success"].all()
    pg.execute(postgres, "ALTER TABLE log ALTER COLUMN heat TYPE text")
    assert "heat changed from numbers to text" in run(path, 30).decisions["reason"].iloc[-1]
