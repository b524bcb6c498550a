"""Skew, through a whole monitor."""

from tests.support import between, evaluate_until, features, logs, write


def test_skew_in_schema_distribution_and_between_online_and_offline(tmp_path):
    frame = features(logs(32, 300)).assign(key=lambda rows: rows.index)
    training = features(logs(5, 600, seed=1)).drop(columns=["ts", "b"])
    training["heat"] += 15
    training.to_parquet(tmp_path / "training.parquet")
    offline = frame.drop(columns="ts")
    offline.loc[between(frame, 31) & (frame.index % 5 == 0), "a"] = 0
    offline.to_parquet(tmp_path / "offline.parquet")
    source = {"path": "log.parquet", "timestamp": "ts", "id": "key"}
    skew = {"training": "training.parquet", "offline": "offline.parquet"}
    views = evaluate_until(write(tmp_path, frame, source=source, skew=skew), 32)
    alerts = views.signals.query("status == 'alert'")[["column_name", "metric"]]
    assert set(alerts.itertuples(index=False, name=None)) == {
        ("b", "schema_skew"),
        ("heat", "training_linf"),
        ("a", "mismatch_rate"),
    }
    assert views.metric("mismatch_rate", "a")["value"].tolist() == [0, 0, 0, 0.2]
    assert (set(views.incidents["kind"]), views.decisions["action"].iloc[-1]) == ({"skew"}, "fix_data")
