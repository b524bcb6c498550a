import subprocess
import sys

from tests.support import write

OPEN_A_TASKS_CONTEXT = """
import sys
from driftloop.airflow.runtime import task_context
with task_context(sys.argv[1], needs_mlflow=False):
    pass
"""


def test_sqlite_is_refused_where_workers_do_not_share_it(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("AIRFLOW__CORE__EXECUTOR", "KubernetesExecutor")
    command = [sys.executable, "-c", OPEN_A_TASKS_CONTEXT, write(tmp_path)]
    assert "set DRIFTLOOP_STORE_URL" in subprocess.run(command, capture_output=True, text=True, check=False).stderr
