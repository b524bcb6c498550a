"""When a retrain is asked for, and on which rows, with a real registry."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from tests.pipeline.retraining.support import AUTO, champion, prepare, serve
from tests.support import MODEL, TRAINER, between, day, evaluate_until, logs, run

pytestmark = pytest.mark.usefixtures("mlflow")
# A trainer that also writes down what it was given.
SPY = TRAINER.replace(
    "    return make_p",
    "    X.assign(y=y, weight=context.weights, mode=context.mode).to_parquet(__file__ + '.seen')\n    return make_p",
)


def test_a_real_change_is_retrained_once_on_the_right_rows_and_recovers(tmp_path):
    frame = logs(60, 300, flip_from=30).assign(version="1")
    frame.loc[between(frame, 33, 34), "heat"] *= 1000
    path = prepare(tmp_path, frame, SPY, model=MODEL | {"version": "version"})
    assert run(path, 34).retrains.empty  # the fault blocks it, though an earlier window asked
    views = run(path, 38)
    assert views.retrains[["outcome", "champion_version", "challenger_version"]].to_numpy().tolist() == [
        ["promoted", "1", "2"]
    ]
    seen = pd.read_parquet(tmp_path / "train.py.seen").merge(frame, on="a")
    assert seen["ts"].min() >= day(30)
    assert day(37.9) < seen["label_ts"].max() <= day(38)
    assert not between(seen, 33, 34).any()
    assert (seen["weight"].mean(), set(seen["mode"])) == (pytest.approx(1), {"from_scratch"})
    serve(path, frame, 40)
    for until in (40, 41, 50, 60):
        views = run(path, until)
    assert views.windows["baseline"].tolist() == [1] * 12 + [2] * 20
    assert (views.retrains["outcome"].tolist(), champion(path)) == (["promoted"], "2")
    assert views.incidents["closed_window"].notna().tolist() == [True, True]
    assert views.metric("accuracy")["value"][day(40) :].mean() > 0.75


def test_a_promoted_model_that_serves_badly_is_not_normal_just_because_its_baseline_is_new(tmp_path):
    frame = logs(58, 300, flip_from=30)
    path = prepare(tmp_path, frame)
    assert run(path, 38).retrains["outcome"].tolist() == ["promoted"]
    views = evaluate_until(path, 58)  # the logged scores stay as wrong as they were
    assert views.windows["baseline"].iloc[-1] == 2
    assert views.incidents[["kind", "severity"]].to_numpy().tolist() == [["concept", "page"]] * 2
    assert views.incidents["resolution"].fillna("open").tolist() == ["retrained", "open"]
    assert views.windows["status"].iloc[-1] == "alert"


def test_harmless_drift_and_harder_cases_are_never_retrained(tmp_path):
    frame = logs(45, 400)
    later = between(frame, 30)
    frame.loc[later, ["a", "b", "heat"]] *= [0.4, 0.4, 1.2]
    frame["score"] = expit(1.5 * frame["a"] + 1.5 * frame["b"])
    frame["label"] = (np.random.default_rng(1).random(len(frame)) < frame["score"]).astype(int)
    views = run(prepare(tmp_path, frame), 45)
    assert views.metric("accuracy")["value"][day(30) :].mean() < 0.7
    assert "retrain" not in set(views.decisions["action"])


def test_reality_drift_escalates_once_and_then_trains_on_what_came_after(tmp_path):
    frame = logs(38, 400, flip_from=30, delay=0)
    frame.loc[between(frame, 30), ["a", "b", "heat"]] += [1, 1, 10]
    frame["score"] = expit(1.5 * frame["a"] + 1.5 * frame["b"])
    path = prepare(tmp_path, frame.assign(prediction=(frame["score"] >= 0.5).astype(int)))
    views = run(path, 35)
    assert views.incidents["kind"].tolist() == ["reality"]
    assert views.decisions["action"].tolist()[-2:] == ["escalate", "retrain"]
    with open_context(load_monitor(path)) as context:
        assert context.store.retrains.all()[0].training_plan().start >= day(30)


@pytest.mark.slow
def test_a_model_that_narrows_its_own_data_ends_in_a_feedback_incident(tmp_path):
    """Each new version turns away more of the cases that it finds risky, so they are never logged or labelled."""
    pool = logs(70, 900, delay=0).assign(version="1")
    frame = pool.copy()
    path = prepare(tmp_path, frame, retrain=AUTO | {"every": "4d", "cooldown": "4d"}, features=["a", "b"])
    for round_, until in enumerate(range(32, 61, 4), start=1):
        views = run(path, until)
        if "feedback" in set(views.incidents["kind"]):
            break
        serve(path, pool, until)
        cut = pool.loc[between(pool, until), "score"].quantile(0.72**round_)
        accepted = (
            pool[between(pool, until) & (pool["score"] < cut)]
            .groupby(pool["ts"].dt.date)
            .sample(900, replace=True, random_state=0)
        )
        frame = pd.concat(
            [
                frame[~between(frame, until)],
                accepted.assign(ts=accepted["ts"] + pd.to_timedelta(np.arange(len(accepted)) % 90, unit="s")),
            ],
            ignore_index=True,
        )
        frame.assign(label_ts=frame["ts"]).to_parquet(tmp_path / "log.parquet")
    assert "last 3 retrains" in views.incidents.query("kind == 'feedback'")["summary"].item()
    assert views.decisions["action"].iloc[-1] == "escalate"
