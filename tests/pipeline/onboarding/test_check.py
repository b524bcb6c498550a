import json

from driftloop.config import load_monitor
from driftloop.pipeline.onboarding.check import check_monitor
from tests.support import features, logs, write


def details(folder, **settings):
    results = check_monitor(load_monitor(write(folder, features(logs(30, 10)), **settings)))
    return {result.subject.removeprefix("demo: "): result.detail for result in results}


def test_each_part_of_a_monitor_is_tried(tmp_path, monkeypatch):
    expectation = {"type": "expect_column_to_exist", "kwargs": {"column": "a"}}
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": [expectation]}))
    monkeypatch.setenv("ADDRESSES", "json://chat.invalid")
    assert details(tmp_path, validation={"suite": "suite.json"}, notify={"url_env": "ADDRESSES"}) == {
        "logs": "5 features, streamed: a, b, heat, plan, region",
        "reference": "280 rows",
        "suite": "1 expectations",
        "notify": "1 addresses; nothing was sent",
    }


def test_a_reference_must_have_something_to_compare_with(tmp_path):
    empty_period = {"start": "2020-01-01", "end": "2020-02-01"}
    assert "they begin on 6 January 2025" in details(tmp_path, reference=empty_period)["reference"]
    (tmp_path / "other.csv").write_text("x,y\n1,2\n")
    assert "shares no feature" in details(tmp_path, reference="other.csv")["reference"]
