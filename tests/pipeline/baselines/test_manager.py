"""When a monitor gets a new baseline."""

from tests.support import day, evaluate_until, features, logs, write


def test_editing_what_is_measured_starts_a_new_baseline_and_old_results_stay(tmp_path):
    frame = features(logs(34, 100))
    before = evaluate_until(write(tmp_path, frame), 31)
    after = evaluate_until(write(tmp_path, frame, features=["a"]), 34)
    assert after.windows["baseline"].tolist() == [1, 1, 1, 2, 2, 2]
    assert after.metric("mean", "b").equals(before.metric("mean", "b"))
    assert evaluate_until(tmp_path / "monitor.yaml", 34, restate_from=day(29)).windows["baseline"].tolist() == [
        1,
        2,
        2,
        2,
        2,
        2,
    ]
