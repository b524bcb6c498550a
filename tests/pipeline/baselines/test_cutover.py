"""The window in which serving is taken to have switched model."""

import numpy as np
import pytest

from driftloop.config import load_monitor
from driftloop.core.data.windows import Window
from driftloop.pipeline.baselines.cutover import find_cutover
from driftloop.pipeline.context import open_context
from tests.pipeline.retraining.support import record_promotion
from tests.support import MODEL, between, day, evaluate_until, logs, write

ROWS = 100
# Each case is the share of the rows that a version has from a day on. It was asked for on day 30 and promoted on 32.
CASES = {
    "the old model carries on": ([], None),
    "a clean switch": ([("new", 34, 1)], 34),
    "a switch in the middle of a window": ([("new", 34.3, 1)], 35),
    "a switch early in a window": ([("new", 34.05, 1)], 34),
    "the old model keeps some traffic": ([("new", 34, 0.7)], 34),
    "a canary comes first": ([("new", 33, 0.2), ("new", 36, 0.8)], 36),
    "a canary began before the approval": ([("v2", 31, 0.1), ("v2", 35, 1)], 35),
    "another model came before the approval": ([("patched", 31, 1), ("new", 36, 1)], 36),
    "the versions stop being logged": ([(None, 34, 1)], None),
}


def served(frame, changes):
    """The log in which "older" served most of the reference, "old" came next, and then these changes."""
    frame = frame.assign(version=np.where(between(frame, 25), "old", "older"))
    for version, since, share in changes:
        frame.loc[between(frame, since) & (frame.index % 10 < 10 * share), "version"] = version
    return frame


@pytest.fixture
def cutover_day(tmp_path):
    frame = logs(38, ROWS)
    path = write(tmp_path, served(frame, []), model=MODEL | {"version": "version"})
    evaluate_until(path, 32, read=False)
    record_promotion(path, asked_on=30, promoted_on=32)

    def find(changes, kept_from=0):
        served(frame, changes)[between(frame, kept_from)].to_parquet(tmp_path / "log.parquet")
        with open_context(load_monitor(path)) as context:
            due = [Window(day(number), day(number + 1)) for number in range(32, 38)]
            cutover = find_cutover(context, context.store.baselines.all()[-1], due)
        return cutover and (cutover.start - day(0)).days

    return find


def test_cutover_is_judged_against_what_served_before_the_promotion(cutover_day):
    assert {name: cutover_day(changes) for name, (changes, _) in CASES.items()} == {
        name: expected for name, (_, expected) in CASES.items()
    }
    assert cutover_day([("new", 35, 1)], kept_from=33) == 35  # the earlier rows have been purged
