"""What becomes of incidents and decisions when their windows are evaluated again."""

import numpy as np

from tests.support import between, day, evaluate_until, features, logs, write

SOUND = features(logs(44, 120))


def without_heat(*periods):
    frame = SOUND.copy()
    for first, end in periods:
        frame.loc[between(frame, first, end), "heat"] = np.nan
    return frame


def restate(folder, frame, until):
    incidents = evaluate_until(write(folder, frame), until, restate_from=day(28)).incidents
    return dict(zip(incidents["incident_id"], incidents["resolution"].fillna("open"), strict=True))


def test_a_fault_keeps_its_id_while_it_is_mended_in_part_and_is_then_withdrawn(tmp_path):
    assert restate(tmp_path, without_heat((31, 44)), 35) == {"demo-20250206-0000-1": "open"}
    assert restate(tmp_path, without_heat((33, 44)), 36) == {"demo-20250206-0000-1": "open"}
    assert restate(tmp_path, SOUND, 37) == {"demo-20250206-0000-1": "withdrawn"}


def test_no_id_is_ever_given_to_another_incident(tmp_path):
    restate(tmp_path, without_heat((31, 44)), 33)
    other_fault = SOUND.copy()
    other_fault.loc[between(other_fault, 31), "a"] = np.nan
    assert restate(tmp_path, other_fault, 33) == {"demo-20250206-0000-1": "withdrawn", "demo-20250206-0000-2": "open"}
    assert restate(tmp_path, without_heat((31, 44)), 33) == {
        "demo-20250206-0000-1": "withdrawn",
        "demo-20250206-0000-2": "withdrawn",
        "demo-20250206-0000-3": "open",
    }


def test_mending_one_episode_leaves_another_in_the_same_column(tmp_path):
    first, second = restate(tmp_path, without_heat((30, 32), (38, 40)), 44)
    assert restate(tmp_path, without_heat((38, 40)), 44) == {first: "withdrawn", second: "recovered"}
