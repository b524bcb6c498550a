"""`driftloop run`, and the commands that read what it stored, as a user runs them."""

import csv
import io
import json

from tests.cli.support import drifted_log
from tests.support import cli, day, write


def test_run_export_status_and_their_exit_statuses(tmp_path, mlflow):
    path = write(tmp_path, drifted_log())
    first = cli("run", path, "--until", f"{day(31):%F}")
    assert first.returncode == 0, first.stderr
    assert "3 new windows" in first.stdout
    assert cli("run", path, "--until", f"{day(31):%F}", "--fail-on-alert").returncode == 1

    assert json.loads(cli("export", path, "windows").stdout)[0]["window_start"] == "2025-02-03T00:00:00Z"
    (incident,) = csv.DictReader(io.StringIO(cli("export", path, "incidents", "--format", "csv").stdout))
    assert incident["top_column"] == "'=cmd()"
    assert incident["summary"].startswith("'=cmd()")

    (row,) = json.loads(cli("status", "--format", "json").stdout)
    assert (row["status"], row["open_incidents"]) == ("stale", 1)
