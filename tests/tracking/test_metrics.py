from driftloop.core.data.windows import DAY
from driftloop.store.records import MetricPoint, WindowRecord
from driftloop.tracking import metrics
from driftloop.tracking.client import Tracking
from tests.support import day


def window(number, status, action):
    return WindowRecord(
        window_start=day(number),
        window_end=day(number + 1),
        baseline=1,
        row_count=100,
        label_coverage=None,
        status=status,
        status_reason=None,
        action=action,
        decision_reason="why",
        incident_id=None,
    )


def test_columns_whose_names_clean_up_alike_keep_separate_keys():
    assert metrics.metric_key("psi", "a_b") == "psi/a_b"
    assert len({metrics.metric_key("psi", name) for name in ("a_b", "a b", "a/b")}) == 3


def test_publishing_twice_leaves_one_point_for_each_window(home, mlflow):
    tracking = Tracking(f"sqlite:///{home / 'mlflow.db'}")
    windows = [window(0, "not_evaluated", "none"), window(1, "alert", "fix_data"), window(2, "alert", "fix_data")]
    points = [MetricPoint(day(1), "a b", "psi", 0.5)]
    (run_path,) = {metrics.publish(tracking, "demo", DAY, windows, points) for _ in range(2)}
    run_id = run_path.rpartition("/")[2]

    alerts = tracking.client.get_metric_history(run_id, "alert")
    assert sorted((point.step, point.value) for point in alerts) == [(20095, 1), (20096, 1)]
    logged, key = tracking.client.get_run(run_id).data, metrics.metric_key("psi", "a b")
    assert (logged.metrics[key], logged.tags[f"column.{key}"]) == (0.5, "a b")
    assert [name for name in logged.tags if name.startswith("decision.2025")] == ["decision.2025-01-07T00-00"]
