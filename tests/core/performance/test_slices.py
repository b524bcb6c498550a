"""Slices find where the model has got worse."""

from tests.support import between, evaluate_until, logs, write


def test_a_slice_that_nobody_declared_is_found(tmp_path):
    frame = logs(34, 1000)
    frame.loc[between(frame, 29) & (frame["plan"] == "pro"), "label"] ^= 1
    views = evaluate_until(write(tmp_path, frame), 34)
    assert views.incidents[["kind", "segment"]].to_numpy().tolist() == [["concept", "plan=pro"]]
