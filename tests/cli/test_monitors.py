"""`driftloop run`, and the commands that read what it stored, as a user runs them."""

import csv
import io
import json
import os

from tests.cli.support import drifted_log
from tests.support import cli, day, write


def test_run_export_status_and_their_exit_statuses(tmp_path, mlflow):
    path = write(tmp_path, drifted_log(), alarms={"page_on": ["feature"]})
    first = cli("run", path, "--until", f"{day(31):%F}")
    assert first.returncode == 0, first.stderr
    assert "3 new windows" in first.stdout
    assert cli("run", path, "--until", f"{day(31):%F}", "--fail-on-alert").returncode == 1

    assert json.loads(cli("export", path, "windows").stdout)[0]["window_start"] == "2025-02-03T00:00:00Z"
    (incident,) = csv.DictReader(io.StringIO(cli("export", path, "incidents", "--format", "csv").stdout))
    assert incident["top_column"] == "'=cmd()"

    (row,) = json.loads(cli("status", "--format", "json").stdout)
    assert (row["status"], row["severity"], row["open_incidents"]) == ("stale", "page", 1)

    incident_id = incident["incident_id"]
    dismissed = cli("dismiss", path, incident_id, "--note", "a sale", env=os.environ | {"LOGNAME": "ada"})
    assert dismissed.stdout.startswith(f"Dismissed {incident_id}.")
    *_, event = json.loads(cli("export", path, "events").stdout)
    assert (event["event"], event["actor"], event["note"]) == ("dismissed", "ada", "a sale")
    refused = cli("accept", path, incident_id)
    assert (refused.returncode, "has already closed as dismissed" in refused.stderr) == (2, True)
    assert cli("run", path, "--until", f"{day(31):%F}", "--fail-on-alert").returncode == 0
