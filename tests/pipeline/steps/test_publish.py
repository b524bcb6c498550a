"""What reaches MLflow."""

import pytest
from pytest import approx

from driftloop.errors import ServiceError
from driftloop.pipeline import environment
from tests import postgres as pg
from tests.support import Views, run, troubled_logs, write


def test_mlflow_gets_the_headlines_and_catches_up_after_an_outage(tmp_path, mlflow, monkeypatch):
    import mlflow as library

    path = write(tmp_path, troubled_logs().rename(columns={"a": "spend[7d]", "b": "spend@7d"}))
    with monkeypatch.context() as patch, pytest.raises(ServiceError, match="MLflow"):
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{pg.free_port()}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        run(path, 42)
    assert len(Views(path).windows) == 14
    run(path, 43)  # the labels of its last window come a day later
    views, client = run(path, 44), library.MlflowClient(environment.tracking_uri())
    (found,) = client.search_runs([client.get_experiment_by_name("driftloop.demo").experiment_id])
    history = {
        key: [point.value for point in client.get_metric_history(found.info.run_id, key)]
        for key in ("decision", "accuracy", "label_coverage")
    }
    assert len(history["decision"]) == 16
    assert history["accuracy"] == approx(views.metric("accuracy")["value"].dropna().tolist())
    assert history["label_coverage"] == views.windows["label_coverage"].tolist()
    assert found.data.metrics["label_coverage"] == history["label_coverage"][-1]
    names = {value: key for key, value in found.data.tags.items() if key.startswith("column.")}
    assert {names[name].removeprefix("column.") for name in ("spend[7d]", "spend@7d")} < set(found.data.metrics)
    assert found.data.tags["incident.demo-20250206-0000-1"].startswith("page, data_fault, recovered: heat")
    assert any(value.startswith("fix_data: heat was missing") for value in found.data.tags.values())
