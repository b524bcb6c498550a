"""The validate step with a suite of the user's own."""

import json

import sqlalchemy as sa
from pytest import approx

from driftloop.pipeline import environment
from driftloop.store import tables
from driftloop.store.database import Database
from tests.support import between, logs, run, write


def test_the_users_suite_can_stop_a_retrain_and_keeps_no_rows(tmp_path, mlflow):
    frame = logs(35, 300, flip_from=29).assign(note="fine")
    frame.loc[between(frame, 34) & (frame.index % 10 == 0), "note"] = "a private remark"
    expectation = {"type": "expect_column_values_to_be_in_set", "kwargs": {"column": "note", "value_set": ["fine"]}}
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": [expectation]}))
    views = run(write(tmp_path, frame, features=["a", "b"], validation={"suite": "suite.json"}), 35)
    assert views.validations.query("suite == 'user'")["observed"].tolist() == approx([0] * 6 + [0.1])
    assert views.decisions["action"].tolist()[-2:] == ["retrain", "fix_data"]
    assert Database(environment.store_url()).read(sa.select(tables.profiles.c.sample).distinct()) == [(None,)]
    assert "private" not in views.incidents.to_csv() + views.validations.to_csv()
