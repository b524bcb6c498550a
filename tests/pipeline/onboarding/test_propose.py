import pytest
import yaml

from driftloop.errors import InputError
from driftloop.pipeline.onboarding.propose import propose, write_proposal
from tests import postgres as pg
from tests.support import features, logs


def proposal(folder, frame, **named_roles):
    frame.to_parquet(folder / "log.parquet")
    return yaml.safe_load(propose("m", {"path": str(folder / "log.parquet")}, named_roles, "log.parquet"))


def test_a_table_gets_a_proposal_too(postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres)
    pg.load(postgres, "log", features(logs(4, 1000)).rename(columns={"a": "forecast"}))
    monitor = yaml.safe_load(propose("m", {"url_env": "WAREHOUSE", "table": "log"}, {"label": "heat"}, None))
    assert (monitor["window"], monitor["model"]) == ("1h", {"task": "regression", "prediction": "forecast"})


def test_the_task_and_the_positive_class_follow_the_labels_levels(tmp_path):
    frame = logs(4, 50).drop(columns=["label", "prediction"])
    assert proposal(tmp_path, frame, label="plan")["model"] == {"task": "multiclass"}
    assert proposal(tmp_path, frame, label="region")["model"] == {
        "task": "binary",
        "score": "score",
        "positive": "south",
    }


def test_the_timestamp_is_not_the_labels_time_even_if_that_comes_first(tmp_path):
    monitor = proposal(tmp_path, logs(4, 50).iloc[:, ::-1])
    assert (monitor["source"]["timestamp"], monitor["labels"]["arrived_at"]) == ("ts", "label_ts")


def test_a_proposal_never_overwrites_a_monitor(tmp_path):
    logs(4, 50).to_parquet(tmp_path / "log.parquet")
    source = {"path": str(tmp_path / "log.parquet")}
    write_proposal(tmp_path / "project", None, source, {})
    with pytest.raises(InputError, match=r"log\.yaml exists"):
        write_proposal(tmp_path / "project", None, source, {})
