"""The new baseline that follows an accepted fault."""

from dataclasses import replace

import numpy as np
import pytest

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.incidents import respond
from driftloop.pipeline.run import run
from tests.support import between, day, evaluate_until, features, logs, write


def answer_first_incident(path, response="accepted"):
    """Answer the incident that is open after day 29."""
    (incident_id,) = evaluate_until(path, 30).incidents["incident_id"]
    with open_context(load_monitor(path)) as context:
        respond(context.store, incident_id, response, "ada")


def reference_starts(path, *runs):
    for until in runs:
        evaluate_until(path, until, read=False)
    with open_context(load_monitor(path)) as context:
        return [record.reference_start for record in context.store.baselines.all()]


def new_unit(days):
    frame = features(logs(days, 150))
    frame.loc[between(frame, 29), "heat"] *= 1000
    return frame


def test_a_new_unit_gets_one_new_baseline_once_there_are_two_weeks_of_it(tmp_path):
    path = write(tmp_path, new_unit(47))
    answer_first_incident(path)
    assert reference_starts(path, 43, 44) == [day(0)]
    assert reference_starts(path, 45, 46) == [day(0), day(30)]
    views = evaluate_until(path, 47)
    assert len(views.incidents) == 1
    assert views.metric("psi", "heat")["value"][day(44) :].max() < 0.25


def test_another_fault_delays_the_baseline_and_stays_out_of_its_reference(tmp_path):
    frame = new_unit(61)
    frame.loc[between(frame, 43, 45), "a"] = np.nan
    path = write(tmp_path, frame)
    answer_first_incident(path)
    assert reference_starts(path, 44, 58, 59) == [day(0)]
    assert reference_starts(path, 60) == [day(0), day(45)]


@pytest.mark.parametrize(("factor", "response"), [(np.nan, "accepted"), (1000, "dismissed")])
def test_accepted_nulls_and_a_dismissed_fault_get_no_baseline(tmp_path, factor, response):
    frame = features(logs(45, 150))
    frame.loc[between(frame, 29), "heat"] *= factor
    path = write(tmp_path, frame)
    answer_first_incident(path, response)
    assert reference_starts(path, 44, 45) == [day(0)]


def test_a_dropped_column_that_the_monitor_still_names_stops_no_run(tmp_path, caplog):
    frame = features(logs(47, 100))
    path = write(tmp_path, frame)
    evaluate_until(path, 29, read=False)
    write(tmp_path, frame.drop(columns="heat"))
    with open_context(load_monitor(path)) as context:
        run(replace(context, mlflow=None), day(30))
    answer_first_incident(path)

    write(tmp_path, alarms={"mute": [{"column": "heat"}]})
    assert reference_starts(path, 44, 45) == [day(0)]
    assert "a mute or a threshold on 'heat', which the logs lack" in caplog.text
    write(tmp_path)
    assert reference_starts(path, 46) == [day(0), day(30)]
