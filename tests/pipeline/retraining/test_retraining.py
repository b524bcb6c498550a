"""From a decision to a promotion, with a real registry."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from driftloop.config import load_monitor
from driftloop.core.retraining import gate
from driftloop.core.retraining.feedback import Retrain, detect_feedback_loop
from driftloop.errors import InputError
from driftloop.pipeline.backtest.run import backtest
from driftloop.pipeline.context import open_context
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.steps.decide import decide
from driftloop.pipeline.steps.review import review
from driftloop.pipeline.user_code import load_function
from driftloop.tracking.registry import Registry
from tests.support import MODEL, TRAINER, Views, between, cli, day, judge, logs, run, write

pytestmark = pytest.mark.usefixtures("mlflow")
AUTO = {"trainer": "train.py:train", "promote": "auto"}
SPY = TRAINER.replace(
    "    return make_p",
    "    X.assign(y=y, weight=context.weights, mode=context.mode).to_parquet(__file__ + '.seen')\n    return make_p",
)


def prepare(folder, frame, trainer=TRAINER, **settings):
    """With version 1, which was right in the reference, as the champion."""
    (folder / "train.py").write_text(trainer)
    (folder / "first.py").write_text(TRAINER)
    path, early = write(folder, frame, **{"retrain": AUTO} | settings), frame[~between(frame, 28)]
    with open_context(load_monitor(path)) as context:
        first = load_function("first.py:train", folder)(early[["a", "b"]], early["label"], None)
        context.registry.set_alias(context.registry.register(first, "demo", "first"))
    return path


def champion(path):
    with open_context(load_monitor(path)) as context:
        return context.registry.champion()


def serve(path, frame, since):
    """Log the days from `since` with the champion."""
    with open_context(load_monitor(path)) as context:
        version, later = context.registry.champion(), between(frame, since)
        frame.loc[later, "score"] = context.registry.load(version).predict_proba(frame.loc[later, ["a", "b"]])[:, 1]
    frame.loc[later, "version"], frame["prediction"] = version, (frame["score"] >= 0.5).astype(int)
    frame.to_parquet(path.parent / "log.parquet")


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


def test_harmless_drift_and_harder_cases_are_never_retrained(tmp_path):
    frame = logs(45, 400)
    later = between(frame, 30)
    frame.loc[later, ["a", "b", "heat"]] *= [0.4, 0.4, 1.2]
    frame["score"] = expit(1.5 * frame["a"] + 1.5 * frame["b"])
    frame["label"] = (np.random.default_rng(1).random(len(frame)) < frame["score"]).astype(int)
    views = run(prepare(tmp_path, frame), 45)
    assert views.metric("accuracy")["value"][day(30) :].mean() < 0.7
    assert "retrain" not in set(views.decisions["action"])


def test_a_poor_challenger_is_rejected_and_production_is_left_alone(tmp_path):
    poor = (
        "from sklearn.dummy import DummyClassifier\ndef train(X, y, "
        "context):\n    return DummyClassifier(strategy='constant', constant=0).fit(X, y)"
    )
    path = prepare(tmp_path, logs(36, 300, flip_from=30), poor)
    assert (run(path, 35).retrains["outcome"].tolist(), champion(path)) == (["rejected"], "1")
    assert run(path, 36).decisions["action"].iloc[-1] == "wait"


def test_a_gain_overall_does_not_excuse_harm_to_a_segment():
    old = np.random.default_rng(0).exponential(size=2000)
    new, few = 0.5 * old, np.arange(200)
    assert gate.judge(old, new, {"region=x": few}, "mae").passed
    new[few] = 2 * old[few]
    assert "worse in region=x" in gate.judge(old, new, {"region=x": few}, "mae").reason


def test_approval_and_rollback_on_the_command_line(tmp_path):
    path = prepare(tmp_path, logs(36, 300, flip_from=30), retrain={"trainer": "train.py:train"})
    assert (run(path, 35).retrains["outcome"].tolist(), champion(path)) == (["awaiting_approval"], "1")
    assert "in flight" in run(path, 36).decisions["reason"].iloc[-1]
    assert (cli("approve", path).returncode, champion(path)) == (0, "2")
    assert (cli("rollback", path).returncode, champion(path)) == (0, "1")
    assert cli("rollback", path).returncode == 2


def test_a_model_that_does_worse_live_is_rolled_back(tmp_path):
    frame = pd.concat(
        [logs(35, 300, flip_from=30), logs(40, 300, seed=1).pipe(lambda rows: rows[between(rows, 35)])],
        ignore_index=True,
    )
    path = prepare(tmp_path, frame)
    assert (len(run(path, 35).retrains), champion(path)) == (1, "2")
    serve(path, frame.assign(version=""), 35)
    for until in (37, 38):
        views = run(path, until)
    assert (views.retrains["outcome"].tolist(), champion(path)) == (["rolled_back"], "1")


def test_a_failed_trainer_releases_the_hold(tmp_path):
    path = prepare(
        tmp_path, logs(36, 300, flip_from=30), "def train(X, y, context):\n    raise KeyError('a raw value')"
    )
    with pytest.raises(InputError, match="the trainer raised KeyError"):
        run(path, 35)
    assert Views(path).retrains[["outcome", "reason"]].to_numpy().tolist() == [
        ["failed", "the trainer raised KeyError"]
    ]
    (tmp_path / "train.py").write_text(TRAINER)
    assert run(path, 36).retrains["outcome"].tolist() == ["failed", "promoted"]


@pytest.mark.parametrize("step", ["register", "set_alias"])
def test_a_crash_just_after_a_registry_call_ends_with_one_champion_and_one_record(tmp_path, monkeypatch, step):
    path, real = prepare(tmp_path, logs(35, 300, flip_from=30)), getattr(Registry, step)

    def crash(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Registry, step, crash)
        run(path, 35)
    assert run(path, 35).retrains[["outcome", "champion_version", "challenger_version"]].to_numpy().tolist() == [
        ["promoted", "1", "2"]
    ]
    assert champion(path) == "2"


@pytest.mark.parametrize("delivers", [True, False])
def test_the_users_own_dag_gets_the_plan_and_its_version_meets_the_gate(tmp_path, delivers):
    frame, retrain = (
        logs(36, 300, flip_from=30),
        {"dag_id": "mine", "promote": "auto", "timeout": "1h" if delivers else "0"},
    )
    path = prepare(tmp_path, frame, retrain=retrain, model=MODEL | {"registry": {"name": "demo"}})
    judge(path, 36)
    with open_context(load_monitor(path)) as context:
        (action, request), again = decide(context), decide(context)[1]
        plan = json.loads(json.dumps(request.conf))["plan"]
        assert (action, again) == ("retrain", request)
        if delivers:
            rows = frame[frame["ts"].between(plan["start"], plan["holdout"], "left")]
            context.registry.register(
                load_function("train.py:train", tmp_path)(rows[["a", "b"]], rows["label"], None), "theirs", "x"
            )
        review(context)
    assert (Views(path).retrains["outcome"].tolist(), champion(path)) == (
        (["promoted"], "2") if delivers else (["failed"], "1")
    )


@pytest.mark.parametrize(
    ("policy", "days"),
    [
        ({"every": "3d"}, [30, 31, 32, 33]),
        ({"every": "3d", "max_per_month": 0}, []),
        ({"when": [{"column": "heat", "metric": "mean", "upper": 65}]}, [32, 33]),
    ],
)
def test_a_schedule_a_cap_and_a_plain_rule(tmp_path, policy, days):
    frame = logs(34, 200)
    frame.loc[between(frame, 32), "heat"] += 8
    decisions = judge(write(tmp_path, frame, retrain={"dag_id": "mine"} | policy), 34).decisions
    assert decisions.query("action == 'retrain'")["window_start"].tolist() == list(map(day, days))


def test_reality_drift_escalates_once_and_then_trains_on_what_came_after(tmp_path):
    frame = logs(38, 400, flip_from=30, delay=0)
    frame.loc[between(frame, 30), ["a", "b", "heat"]] += [1, 1, 10]
    frame["score"] = expit(1.5 * frame["a"] + 1.5 * frame["b"])
    path = prepare(tmp_path, frame.assign(prediction=(frame["score"] >= 0.5).astype(int)))
    views = run(path, 34)
    assert views.incidents["kind"].tolist() == ["reality"]
    assert views.decisions["action"].tolist()[2:4] == ["escalate", "retrain"]
    with open_context(load_monitor(path)) as context:
        assert context.store.retrains.all()[0].training_plan().start >= day(30)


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


def test_diminishing_returns_are_a_spiral_unless_fresh_models_show_otherwise():
    history = [Retrain(day(n), "promoted", measures={"gain": 0.05, "relative_loss": 0.4 + n / 10}) for n in range(4)]
    assert "recovered less" in detect_feedback_loop(history, None, False)
    narrowing = [
        Retrain(day(n), "promoted", measures=dict.fromkeys(("label_variance", "feature_variance"), 0.8**n))
        for n in range(4)
    ]
    assert "choosing its own data" in detect_feedback_loop(narrowing, None, True)
    assert detect_feedback_loop(history, None, True) is detect_feedback_loop(history[1:], None, False) is None


def test_a_backtest_needs_only_features_and_labels_and_leaves_no_trace(tmp_path, home):
    frame = logs(56, 200, flip_from=38, delay=2).drop(columns=["score", "prediction"])
    (tmp_path / "train.py").write_text(TRAINER)
    path, before = write(tmp_path, frame, model={"task": "binary"}, retrain=AUTO), sorted(home.rglob("*"))
    with Sources(load_monitor(path)) as warehouse:
        rows = {row["policy"]: row for row in backtest(warehouse).rows()}
    first = load_function("train.py:train", tmp_path)(
        *(frame[frame["label_ts"] <= day(28)][key] for key in (["a", "b"], "label")), None
    )
    later = frame[between(frame, 28)]
    assert rows["never"]["loss"] == pytest.approx(1 - first.score(later[["a", "b"]], later["label"]))
    assert rows["driftloop"]["loss"] < min(rows[policy]["loss"] for policy in ("never", "always", "periodic"))
    assert rows["driftloop"]["retrains"] == rows["periodic"]["retrains"] <= 3
    assert sorted(home.rglob("*")) == before
