"""Users' own checks, through a whole monitor."""

from tests.support import evaluate_until, features, logs, write


def test_a_users_own_checks_alarm_and_one_that_raises_stops_nothing(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def ordered(rows):\n    return bool((rows['low'] <= rows['heat']).all())\n"
        "def fragile(rows):\n    return {'top': rows['low'].max() if ordered(rows) else 1 / 0}\n"
    )
    frame = features(logs(31, 200)).assign(low=lambda rows: rows["heat"] - 1)
    frame.loc[len(frame) - 1, "low"] += 2
    views = evaluate_until(write(tmp_path, frame, checks=["mine:ordered", "mine.py:fragile"]), 31)
    assert views.metric("custom:ordered")["status"].tolist() == ["ok", "ok", "alert"]
    assert views.metric("custom:fragile:top")["reason"].iloc[-1] == "the check raised ZeroDivisionError"
