"""Acknowledging, accepting and dismissing incidents."""

import numpy as np
import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.incidents import respond
from tests.support import Views, between, day, evaluate_until, features, logs, write


def answer(path, incident_id, response):
    with open_context(load_monitor(path)) as context:
        return respond(context.store, incident_id, response, "ada")


def fleet_record(path):
    with open_context(load_monitor(path)) as context:
        context.store.monitors.save_stale_after(day(100_000))
        return context.store.views.fleet_record()


def shift_and_fault(folder):
    """The monitor of a log in which `a` shifts on day 30 and `heat` goes missing on day 32, and those incidents."""
    frame = features(logs(38, 200))
    frame.loc[between(frame, 30), "a"] += 1
    frame.loc[between(frame, 32), "heat"] = np.nan
    path = write(folder, frame)
    return path, *evaluate_until(path, 33).incidents["incident_id"]


@pytest.mark.parametrize("response", ["accepted", "dismissed"])
def test_an_answer_closes_only_its_own_incident_and_for_good(tmp_path, response):
    path, shift, fault = shift_and_fault(tmp_path)
    assert answer(path, shift, response).closed_window == day(32)
    with pytest.raises(InputError, match=f"{shift} has already closed as {response}, so it cannot be acknowledged"):
        answer(path, shift, "acknowledged")

    live = evaluate_until(path, 38)
    assert live.incidents["incident_id"].tolist() == [shift, fault]
    assert live.incidents["resolution"].fillna("open").tolist() == [response, "open"]
    assert set(live.windows["baseline"]) == {1}
    live.assert_same(evaluate_until(path, 38, restate_from=day(29)))


def test_the_fleet_shows_an_answer_at_once_and_the_logs_are_not_read(tmp_path, store):
    path, shift, fault = shift_and_fault(tmp_path)
    (tmp_path / "log.parquet").unlink()
    standings = []
    for incident_id, response in ((fault, "acknowledged"), (fault, "dismissed"), (shift, "accepted")):
        answer(path, incident_id, response)
        record = fleet_record(path)
        standings.append((record.status, record.severity, record.open_incidents))
    assert standings == [("alert", "page", 2), ("warning", "notice", 1), ("warning", None, 0)]
    assert Views(path).windows["status"].iloc[-1] == "alert"
