"""One contract over the whole registry, and then what is particular to some detectors."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression

import driftloop
from driftloop.config import load_monitor
from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.alarms.sequential import detectors
from driftloop.core.data.series import MetricHistory
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.multivariate import isolation_forest
from driftloop.core.statistics.outputs.fisher import TOLERATED_ODDS, NoncentralFisher
from driftloop.pipeline.context import open_context
from driftloop.store import codec
from tests.core.statistics.support import CALENDAR, Resources, draw, observe, reference
from tests.support import between, day, features, judge, logs, write

# The change that each is for. None marks those that only report, and so must never alarm.
FOR = dict.fromkeys(registry.STATISTICS, "shift") | dict.fromkeys(("moments", "buckets", "divergences", "distances"))
FOR |= {"volume": "fewer", "rates": "nulls", "correlations": "flip", "associations": "tie", "parity": "unfair"}
FOR |= {"autoencoder": "flip", "domain_classifier": "flip", "isolation_forest": "cluster", "novelty": "cluster"}
FOR |= {"md3": "unsure", "robustness": "edge"}


@pytest.mark.parametrize("name", registry.STATISTICS)
def test_the_contract(name):
    fitted = statistic_set.fit([name], *reference(), Resources())
    original = statistic_set.StatisticSet(reference()[0], fitted)
    stored = codec.decode(codec.encode((reference()[0], fitted)), tuple[Reference, dict[str, Fitted]])
    refitted = statistic_set.StatisticSet(reference()[0], statistic_set.fit([name], *reference(), Resources()))
    usual, series = draw(100), original.series
    assert len({one.key for one in series}) == len(series) > 0
    for frame in (usual, usual[:0], usual[:1], usual.iloc[[0] * 300], usual.mask(usual == usual)):
        metric_values = original.measure(observe(frame))
        assert len(metric_values.values) == len(series)
        assert not np.isinf(metric_values.values).any()
        for other in (statistic_set.StatisticSet(*stored), refitted):
            np.testing.assert_array_equal(other.measure(observe(frame)).values, metric_values.values)
    assert np.isfinite(original.measure(observe(usual)).values).any()

    def point(number, change=None):
        observed = observe(draw(number, change), number)
        return ChartPoint(observed.window, original.measure(observed))

    watch = ControlChartSet(
        series, MetricHistory.of(len(series), [point(number)[:2] for number in range(28)]), AlarmSettings(), CALENDAR, 1
    )
    quiet = [watch.judge(point(number), {}, (), None).alarms.any() for number in range(28, 118)]
    assert np.count_nonzero(np.diff(quiet, prepend=False) & quiet) <= 2
    assert watch.judge(point(118, FOR[name] or "shift"), {}, (), None).alarms.any() == bool(FOR[name])


@pytest.mark.parametrize(
    "check", ["hdddm", "domain_classifier", "autoencoder", "isolation_forest", "clusters", "novelty"]
)
def test_each_multivariate_detector_names_a_column_that_moved(check):
    sides = [draw(0, rows=8000), draw(1, "cluster", 2000)]
    found = driftloop.compare(*(side[list("abcd")] for side in sides), checks=[check]).query("column_name == ''")
    reasons = " ".join(found["reason"].dropna()).replace(",", " ").split()
    assert set(reasons) & set("abc")
    assert check == "novelty" or "d" not in reasons


def test_the_stored_isolation_forest_scores_as_scikit_learns():
    rows = draw(0)[list("abcd")].to_numpy().astype(np.float32)
    theirs = ensemble.IsolationForest(n_estimators=60, random_state=0).fit(rows).score_samples(rows)
    assert np.corrcoef(isolation_forest.depths(isolation_forest.IsolationForest.learn(rows), rows), np.log(-theirs))[
        0, 1
    ] == approx(-1)


def test_the_noncentral_test_matches_scipy():
    expected = 2 * stats.nchypergeom_fisher(1300, 390, 300, TOLERATED_ODDS).sf(139)
    assert NoncentralFisher.p_value(140, 300, 250, 1000) == approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", registry.SEQUENTIAL)
def test_sequential_detectors_find_a_step_in_the_errors_soon(name):
    rng = np.random.default_rng(0)
    labels, errors = rng.integers(0, 2, 4000), rng.random(4000) < np.repeat([0.1, 0.5], [3000, 1000])

    def alarms(count, wrong=errors):
        pair = labels[:count], labels[:count] ^ wrong[:count]
        return detectors.lfr(*pair) if name == "lfr" else getattr(detectors, name)(wrong[:count])

    assert any(3000 <= position < 3400 for position in alarms(4000))
    assert len(alarms(3000)) <= 2
    assert alarms(0) == alarms(500, errors & False) == []


def test_sequential_detectors_give_rivers_published_alarms(shared):
    oracle, classes = (
        json.loads(shared("oracles/river_elec2_alarms.json").read_text()),
        pd.read_parquet(shared("data/elec2.parquet"))["class"],
    )
    errors = classes.to_numpy()[1:] != classes.to_numpy()[:-1]
    assert {name: getattr(detectors, name.lower())(errors) for name in oracle["drift_indices"]} == oracle[
        "drift_indices"
    ]


def test_with_every_check_on_quiet_logs_stay_quiet_and_a_change_is_one_incident(tmp_path):
    every = [name for name in (*registry.OPTIONAL, *registry.SEQUENTIAL) if name != "robustness"]
    every.append({"name": "page_hinkley", "column": "heat", "metric": "mean"})
    views = judge(write(tmp_path, logs(70, 300, flip_from=66), checks=every), 70)
    assert views.incidents["kind"].tolist() == ["concept"]
    assert {"adwin", "lfr"} <= set(views.signals[views.signals["window_start"] > day(66)]["rule"])
    fisher = views.metric("fisher:1", "prediction")["p_value"][day(28)]
    counts = [
        logs(70, 300)[lambda rows, span=span: between(rows, *span)]["prediction"].value_counts().sort_index()
        for span in ((28, 29), (0, 28))
    ]
    assert fisher == approx(stats.fisher_exact(counts).pvalue)


def test_skew_in_schema_distribution_and_between_online_and_offline(tmp_path):
    frame = features(logs(32, 300)).assign(key=lambda rows: rows.index)
    features(logs(5, 600, seed=1)).drop(columns=["ts", "b"]).assign(heat=lambda rows: rows["heat"] + 15).to_parquet(
        tmp_path / "training.parquet"
    )
    offline = frame.drop(columns="ts")
    offline.loc[between(frame, 31) & (frame.index % 5 == 0), "a"] = 0
    offline.to_parquet(tmp_path / "offline.parquet")
    source = {"path": "log.parquet", "timestamp": "ts", "id": "key"}
    views = judge(
        write(tmp_path, frame, source=source, skew={"training": "training.parquet", "offline": "offline.parquet"}), 32
    )
    alerts = views.signals.query("status == 'alert'")[["column_name", "metric"]]
    assert set(alerts.itertuples(index=False, name=None)) == {
        ("b", "schema_skew"),
        ("heat", "training_linf"),
        ("a", "mismatch_rate"),
    }
    assert views.metric("mismatch_rate", "a")["value"].tolist() == [0, 0, 0, 0.2]
    assert (set(views.incidents["kind"]), views.decisions["action"].iloc[-1]) == ({"skew"}, "fix_data")


def test_robustness_runs_the_registered_model(tmp_path, mlflow):
    frame = logs(31, 300)
    path = write(tmp_path, frame, features=["a", "b"], checks=["robustness"])
    with open_context(load_monitor(path)) as context:
        model = LogisticRegression().fit(frame[["a", "b"]], frame["label"])
        context.sources.registry.set_alias(context.sources.registry.register(model, "demo", "first"))
    views = judge(path, 31)
    random, worst = (views.metric(f"flip_rate_{way}") for way in ("random", "worst"))
    # Moving both features by 0.05 sd flips the rows within 0.07 sd of the boundary.
    assert worst["value"].mean() == approx(2 * stats.norm.cdf(0.1 / 2**0.5) - 1, abs=0.025)
    assert (random["value"] < worst["value"]).all()
    assert set(worst["reason"]) == {"version 1"}


def test_a_lagged_and_a_rolling_comparison(tmp_path):
    frame = features(logs(37, 500))
    views = judge(write(tmp_path, frame, comparisons=[{"lag": "1w"}, {"rolling": "3d"}]), 37)
    now = frame[between(frame, 36)]["a"]
    for metric, span in {"ks_vs_1w": (29, 30), "ks_vs_last_3d": (33, 36)}.items():
        expected = stats.ks_2samp(frame[between(frame, *span)]["a"], now).statistic
        assert views.metric(metric, "a")["value"][day(36)] == approx(expected, abs=0.005)


def test_a_users_own_checks_alarm_and_one_that_raises_stops_nothing(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def ordered(rows):\n    return bool((rows['low'] <= rows['heat']).all())\n"
        "def fragile(rows):\n    return {'top': rows['low'].max() if ordered(rows) else 1 / 0}\n"
    )
    frame = features(logs(31, 200)).assign(low=lambda rows: rows["heat"] - 1)
    frame.loc[len(frame) - 1, "low"] += 2
    views = judge(write(tmp_path, frame, checks=["mine:ordered", "mine.py:fragile"]), 31)
    assert views.metric("custom:ordered")["status"].tolist() == ["ok", "ok", "alert"]
    assert views.metric("custom:fragile:top")["reason"].iloc[-1] == "the check raised ZeroDivisionError"
