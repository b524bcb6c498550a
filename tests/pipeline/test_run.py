"""Windows, reruns, late rows, validation and the store, on SQLite and on Postgres."""

import json
import threading

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pytest import approx

from driftloop.config import load_monitor
from driftloop.errors import InputError, ServiceError
from driftloop.pipeline import environment, incidents
from driftloop.pipeline.context import open_context
from driftloop.store import tables
from driftloop.store.database import VERSION_TABLE, Database
from driftloop.store.results import Results
from tests import postgres as pg
from tests.support import Views, between, day, features, judge, logs, run, write


def troubled():
    frame = logs(44, 300, flip_from=38)
    frame.loc[between(frame, 31, 33), "heat"] = np.nan
    return frame


@pytest.mark.parametrize("reference_days", [28, 9])
def test_catching_up_equals_running_live(tmp_path, monkeypatch, reference_days):
    reference = {"start": f"{day(28 - reference_days):%F}", "end": f"{day(28):%F}"}
    path = write(
        tmp_path, troubled(), segments=["region"], checks=["ddm"], comparisons=[{"lag": "1w"}], reference=reference
    )
    at_once = judge(path, 44)
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "live"))
    for until in range(28, 45):
        live = judge(path, until)
    live.assert_same(at_once)
    assert live.incidents["kind"].tolist() == ["data_fault", "concept"]


def test_a_rerun_changes_nothing_and_both_stores_agree(tmp_path, postgres, mlflow, monkeypatch):
    path = write(tmp_path, troubled())
    on_sqlite = run(path, 44)
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", postgres)
    run(path, 44).assert_same(on_sqlite, Views.NAMES)
    versions = "SELECT xmin::text FROM driftloop.windows UNION ALL SELECT xmin::text FROM driftloop.metrics ORDER BY 1"
    before = pg.execute(postgres, versions)
    run(path, 44)
    run(path, 30)
    assert pg.execute(postgres, versions) == before
    assert pg.execute(
        postgres, "SELECT COUNT(*) FROM driftloop.v_metrics WHERE value = 'NaN' OR (value IS NULL AND reason IS NULL)"
    ) == [(0,)]
    assert pg.execute(postgres, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'public'") == [
        (0,)
    ]


def test_late_rows_and_a_rewritten_day_end_as_if_they_had_always_been_so(tmp_path, store):
    frame = logs(38, 200)
    early = frame[~between(frame, 30, 33)].copy()
    early.loc[between(early, 34, 35), ["a", "score"]] = 0.0
    assert not judge(write(tmp_path / "late", early), 38).incidents.empty
    restated = judge(write(tmp_path / "late", frame), 38)
    undisturbed = judge(write(tmp_path / "whole", frame, name="whole"), 38)
    for name in ("windows", "metrics", "signals", "incidents", "decisions"):
        pd.testing.assert_frame_equal(
            *(getattr(views, name).drop(columns="monitor") for views in (restated, undisturbed))
        )


def test_a_crash_between_windows_loses_nothing(tmp_path, monkeypatch):
    path, save = write(tmp_path, troubled()), Results.save
    whole = judge(path, 44)
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "crashed"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Results, "save", lambda self, seen, *rest: save(self, seen, *rest) if seen.window.start < day(32) else 1 / 0
        )
        judge(path, 44)
    judge(path, 44).assert_same(whole)


def test_two_runs_at_once_do_the_work_once(tmp_path, store):
    path, results = write(tmp_path, features(logs(34, 100))), []
    threads = [threading.Thread(target=lambda: results.append(judge(path, 34))) for _ in range(2)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(results) == 2
    assert Views(path).metric("count", "")["value"].tolist() == [100] * 6


def test_a_window_that_could_not_be_judged_never_looks_healthy(tmp_path):
    frame = features(logs(34, 400))
    views = judge(write(tmp_path, frame[~between(frame, 29, 30) & ~(between(frame, 33) & (frame.index % 34 > 0))]), 34)
    assert views.windows["status"].tolist()[1::4] == ["not_evaluated", "alert"]
    assert views.decisions["action"].tolist()[1::4] == ["fix_data"] * 2
    assert (views.metrics["value"].notna() | views.metrics["reason"].notna()).all()


def test_one_column_with_no_reference_does_not_stop_the_others(tmp_path):
    views = judge(write(tmp_path, features(logs(30, 100)).assign(empty=np.nan)), 30)
    assert views.metric("psi", "empty")["reason"].tolist() == ["no values in the reference"] * 2
    assert views.metric("missing_rate", "empty")["value"].tolist() == [1, 1]
    assert views.metric("psi", "a")["value"].notna().all()
    assert views.windows["status"].tolist() == ["warning"] * 2


def test_lateness_holds_a_window_back_unless_until_is_given(tmp_path):
    today = pd.Timestamp.now("UTC").floor("D")
    frame = features(logs(31, 40))
    frame["ts"] += today - day(31)
    reference = {"start": f"{frame['ts'].min():%F}", "end": f"{today - pd.Timedelta(days=3):%F}"}
    path = write(tmp_path, frame, reference=reference, lateness="1d")
    assert len(judge(path, None).windows) == 2
    assert len(judge(path, today.to_pydatetime()).windows) == 3


def test_editing_what_is_measured_starts_a_new_baseline_and_old_results_stay(tmp_path):
    frame = features(logs(34, 100))
    before = judge(write(tmp_path, frame), 31)
    after = judge(write(tmp_path, frame, features=["a"]), 34)
    assert after.windows["baseline"].tolist() == [1, 1, 1, 2, 2, 2]
    assert after.metric("mean", "b").equals(before.metric("mean", "b"))
    assert judge(tmp_path / "monitor.yaml", 34, restate_from=day(29)).windows["baseline"].tolist() == [1, 2, 2, 2, 2, 2]


def test_a_dropped_column_is_a_schema_break(tmp_path, mlflow):
    frame = logs(36, 300, flip_from=30)
    run(write(tmp_path, frame), 34)
    views = run(write(tmp_path, frame.drop(columns="heat")), 36)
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


def test_mlflow_gets_the_headlines_and_catches_up_after_an_outage(tmp_path, mlflow, monkeypatch):
    import mlflow as library

    path = write(tmp_path, troubled().rename(columns={"a": "spend[7d]", "b": "spend@7d"}))
    with monkeypatch.context() as patch, pytest.raises(ServiceError, match="MLflow"):
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{pg.free_port()}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        run(path, 43)
    assert len(Views(path).windows) == 15
    views, client = run(path, 44), library.MlflowClient(environment.tracking_uri())
    (found,) = client.search_runs([client.get_experiment_by_name("driftloop.demo").experiment_id])
    history = {
        key: [point.value for point in client.get_metric_history(found.info.run_id, key)]
        for key in ("decision", "accuracy")
    }
    assert len(history["decision"]) == 16
    assert history["accuracy"] == approx(views.metric("accuracy")["value"].dropna().tolist())
    names = {value: key for key, value in found.data.tags.items() if key.startswith("column.")}
    assert {names[name].removeprefix("column.") for name in ("spend[7d]", "spend@7d")} < set(found.data.metrics)
    assert any(value.startswith("fix_data: heat was missing") for value in found.data.tags.values())


def test_an_accepted_incident_becomes_the_new_normal(tmp_path, store):
    frame = features(logs(50, 400))
    frame.loc[between(frame, 30), "a"] += 1
    frame.loc[between(frame, 48), "a"] -= 1
    path = write(tmp_path, frame)
    (incident,) = judge(path, 38).incidents["incident_id"]
    with open_context(load_monitor(path)) as context:
        incidents.acknowledge(context, incident, "looking")
        assert judge(path, 39).incidents[["note", "closed_window"]].to_numpy().tolist() == [["looking", None]]
        incidents.accept(context, incident)
        with pytest.raises(InputError, match="closed"):
            incidents.accept(context, incident)
    views = judge(path, 50)
    assert views.incidents["opened_window"].tolist() == [day(30), day(48)]
    assert views.incidents["closed_window"].notna().tolist() == [True, False]
    assert views.metric("psi", "a")["value"][day(39) : day(47)].max() < 0.1


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    database = Database(environment.store_url())
    with database.transaction() as connection:
        if store == "postgres":
            connection.exec_driver_sql("SET LOCAL search_path TO driftloop")
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ServiceError, match="upgrade Driftloop"):
        Database(environment.store_url())
