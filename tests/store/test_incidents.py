import numpy as np
import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline.context import open_context
from tests.support import between, day, evaluate_until, features, logs, write


def test_an_incidents_record_has_its_evidence_and_responses(tmp_path, store):
    frame = features(logs(31, 100))
    frame.loc[between(frame, 30), "heat"] = np.nan
    path = write(tmp_path, frame)
    evaluate_until(path, 31, read=False)
    with open_context(load_monitor(path)) as context:
        incidents = context.store.incidents
        (incident,) = incidents.all_open()
        assert (incident.kind, incident.opened_window, incident.columns) == ("data_fault", day(30), ["heat"])
        assert (incident.evidence[0].metric, incident.acknowledged_at) == ("missing_rate", None)

        incidents.save_response(incident.incident_id, "acknowledged", "looking")
        acknowledged = incidents.get(incident.incident_id)
        assert acknowledged.note == "looking"
        assert acknowledged.acknowledged_at > day(31)
        with pytest.raises(InputError, match=f"Did you mean '{incident.incident_id}'"):
            incidents.get(incident.incident_id + "0")

        incidents.close_open(day(30), kinds=["concept"])
        assert incidents.get(incident.incident_id).is_open
        incidents.close_open(day(30))
        assert incidents.all_open() == []
        assert [record.closed_window for record in incidents.all()] == [day(30)]
