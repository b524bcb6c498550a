"""Acknowledging and accepting incidents."""

import numpy as np
import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline import incidents
from driftloop.pipeline.context import open_context
from tests.support import between, day, evaluate_until, features, logs, write


def test_an_accepted_incident_becomes_the_new_normal(tmp_path, store):
    frame = features(logs(50, 400))
    frame.loc[between(frame, 30), "a"] += 1
    frame.loc[between(frame, 48), "a"] -= 1
    path = write(tmp_path, frame)
    (incident,) = evaluate_until(path, 38).incidents["incident_id"]
    with open_context(load_monitor(path)) as context:
        incidents.acknowledge(context.store, incident, "looking")
        assert evaluate_until(path, 39).incidents[["note", "closed_window"]].to_numpy().tolist() == [["looking", None]]
        incidents.accept(context, incident)
        with pytest.raises(InputError, match="closed"):
            incidents.accept(context, incident)
    views = evaluate_until(path, 50)
    assert views.incidents["opened_window"].tolist() == [day(30), day(48)]
    assert views.incidents["closed_window"].notna().tolist() == [True, False]
    assert views.metric("psi", "a")["value"][day(39) : day(47)].max() < 0.1


def test_drift_can_be_accepted_only_with_no_fault_open_and_the_next_run_carries_out_the_request(tmp_path):
    frame = features(logs(38, 200))
    frame.loc[between(frame, 29), "a"] += 1
    frame.loc[between(frame, 34), "heat"] = np.nan
    path = write(tmp_path, frame)
    drift, fault = evaluate_until(path, 36).incidents["incident_id"]
    with open_context(load_monitor(path)) as context:
        with pytest.raises(InputError, match=f"the data fault {fault} would become normal too"):
            incidents.request_acceptance(context.store, drift)
        incidents.request_acceptance(context.store, fault, "the sensor is gone")
        assert len(context.store.baselines.all()) == 1
    views = evaluate_until(path, 38)
    assert views.windows["baseline"].tolist()[-3:] == [1, 2, 2]
    assert views.incidents.set_index("incident_id").loc[fault, "note"] == "the sensor is gone"
