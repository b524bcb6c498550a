"""Two files with one name."""

import shutil

import pytest

from driftloop.errors import InputError
from tests.support import MODEL, evaluate_until, features, logs, write


def test_a_copy_that_reads_other_logs_is_refused_and_changes_nothing(tmp_path):
    first = write(tmp_path / "a", features(logs(31, 60)))
    before = evaluate_until(first, 30)
    with pytest.raises(InputError, match=r"holds the results of .*a/monitor\.yaml, which reads other logs"):
        evaluate_until(write(tmp_path / "b", features(logs(31, 60, seed=1)), window="12h"), 31)
    before.assert_same(evaluate_until(first, 30))


def test_a_copy_for_another_model_in_the_same_table_is_refused(tmp_path):
    frame = logs(31, 60).drop(columns=["label", "label_ts"]).assign(other=0.5)
    evaluate_until(shutil.copy(write(tmp_path, frame), tmp_path / "first.yaml"), 30, read=False)
    with pytest.raises(InputError, match="a name of its own"):
        evaluate_until(write(tmp_path, frame, model=MODEL | {"score": "other"}), 31)


@pytest.mark.parametrize(
    ("first_folder", "second_folder", "seed"),
    [("a", "b", 0), ("a", "a", 1), ("a" * 40, "b" * 40, 1)],
    ids=["moved with its logs", "edited in place", "edited in another commit"],
)
def test_the_same_monitor_carries_on(tmp_path, first_folder, second_folder, seed):
    evaluate_until(write(tmp_path / first_folder, features(logs(31, 60))), 30, read=False)
    path = write(tmp_path / second_folder, source={"path": "moved.parquet", "timestamp": "ts"})
    features(logs(31, 60, seed=seed)).to_parquet(path.parent / "moved.parquet")
    assert len(evaluate_until(path, 31).windows) == 3
