"""The checks carry on from a stored state, and work on what the pipeline stores."""

import numpy as np
from msgspec import structs

from benchmarks import replay
from driftloop.config import load_monitor
from driftloop.core.checks import health_window
from driftloop.core.health.checker import HealthChecker, HealthState
from driftloop.store import codec
from tests.core.health.support import BINARY, DAYS, brier, episodes, measure
from tests.support import between, day, logs, write


def test_resuming_in_every_window_gives_what_one_run_gives():
    frame = logs(48, 200, flip_from=38)
    frame["version"] = np.where(between(frame, 24, 31) & (frame.index % 3 == 0), "2", "1")
    frame.loc[frame["version"] == "2", "score"] = 1 - frame["score"]
    frame.loc[between(frame, 17, 20), "label"] = 0
    measured = measure(frame, structs.replace(BINARY, version="version"), segments=["region"])
    long_run, stored, kinds = measured.checker(), codec.encode(HealthState()), set()
    for number, window in enumerate(measured.windows):
        resumed = measured.checker()
        resumed.resume(codec.decode(stored, HealthState), measured.windows[:number][-resumed.windows_remembered :])
        conditions = long_run.check(window, [])
        assert resumed.check(window, []) == conditions
        stored = codec.encode(resumed.state)
        kinds |= {condition.kind for condition in conditions}
    assert kinds == {"fault", "release", "harm"}
    assert len(stored) < 1_000


def test_what_stands_is_repeated_while_a_new_baseline_waits_for_labels():
    measured = measure(logs(22, 300, flip_from=15))
    checker = measured.checker()
    standing = [checker.check(window, []) for window in measured.windows][-1]
    waiting = HealthChecker(measured.baseline, None, measured.calendar)
    waiting.resume(checker.state, [])
    assert waiting.check(measured.windows[-1], []) == standing != []


def test_a_baseline_with_no_totals_takes_its_standard_from_its_expected_metrics(tmp_path):
    frame = logs(36, 200, flip_from=28)
    path = write(tmp_path, frame)
    measured = replay.measure(load_monitor(path), day(36), with_probes=False)
    labels = structs.replace(measured.label_baseline, totals=None, window_totals=[])
    checker = HealthChecker(measured.baseline, labels, DAYS)
    (harm,) = [checker.check(health_window(measurement), []) for measurement in measured.measurements][-1]
    standard = brier(frame[between(frame, 0, 27)])
    assert harm.sentence.endswith(f"against {standard:.3f} from 6 January 2025 to 1 February 2025.")


def test_harm_ends_when_an_edit_removes_the_labels():
    measured = measure(logs(22, 300, flip_from=15))
    checker = measured.checker()
    assert episodes(measured, checker)
    baseline = structs.replace(measured.baseline, target=structs.replace(BINARY, label=None))
    edited = HealthChecker(baseline, None, measured.calendar)
    edited.resume(checker.state, [])
    assert edited.check(measured.windows[-1], []) == []
