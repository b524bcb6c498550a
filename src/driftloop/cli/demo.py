"""`driftloop demo`: runs the example's scenario in a folder of its own, then prints what happened."""

import shutil
import subprocess
import sys
from pathlib import Path

from driftloop.cli.output import print_table, print_text
from driftloop.cli.summaries import incident_row, print_retrains
from driftloop.config import load_monitor
from driftloop.demo import scenario
from driftloop.errors import InputError, ServiceError
from driftloop.local_services import airflow_environment, has_airflow
from driftloop.pipeline import environment
from driftloop.pipeline.context import RunContext, open_context
from driftloop.pipeline.onboarding.scaffold import EXAMPLE_MONITOR, copy_files
from driftloop.queries.decisions import decision_periods
from driftloop.queries.history import MonitorHistory
from driftloop.report.pages import monitor_page

_MARKER_FILE = ".driftloop-demo"  # only a folder that holds this is ever deleted
# Variables that begin with these are dropped, so that the demo never touches a real store, registry or Airflow.
_DROPPED_VARIABLES = (
    "DRIFTLOOP_STORE_URL",
    "MLFLOW_TRACKING_URI",
    "AIRFLOW__DATABASE",
    "AIRFLOW__CORE__EXECUTOR",
    "AIRFLOW_CONFIG",
)
_INTRODUCTION = (
    "A courier firm's model predicts late deliveries. After four quiet weeks the temperature feed switches to Celsius\n"
    "for four days. Later, roadworks change which deliveries are late. Driftloop is told none of this.\n"
)


def run_demo() -> None:
    """Run the demo below Driftloop's home, in place of any earlier one."""
    folder = environment.home() / "demo"
    _create_project(folder)
    print_text(_INTRODUCTION)
    if not has_airflow():
        print_text("Airflow is not installed, so the same pipeline runs directly. The `airflow` extra adds it.\n")
    _run_scenario(folder)

    monitor_file = folder / EXAMPLE_MONITOR
    report_file = folder / "report.html"
    with open_context(load_monitor(monitor_file), store_url=f"sqlite:///{folder / 'store.db'}") as context:
        _print_results(context)
        report_file.write_text(monitor_page(context.store.database, context.monitor.name), encoding="utf-8")
    command = f"DRIFTLOOP_HOME={folder} driftloop"
    print_text("\nWhere to look:")
    print_text(f"  {report_file}")
    print_text(f"  {command} export {monitor_file} metrics --format csv")
    if has_airflow():
        print_text(f"  {command} up {folder}    # the runs in Airflow, and the models in MLflow")


def _create_project(folder: Path) -> None:
    if folder.exists() and not (folder / _MARKER_FILE).exists():
        raise InputError(
            f"{folder} exists and is not an earlier demo; move it, or set DRIFTLOOP_HOME to another folder"
        )
    shutil.rmtree(folder, ignore_errors=True)
    copy_files(folder)
    (folder / _MARKER_FILE).touch()


def _run_scenario(folder: Path) -> None:
    """Run the scenario as a child process. All its output goes to a log, and only its stages are shown."""
    variables = {
        name: value
        for name, value in airflow_environment(project=folder, home=folder).items()
        if not name.startswith(_DROPPED_VARIABLES)
    }
    command = [sys.executable, "-m", scenario.__name__, str(folder)]
    log_file = folder / "demo.log"
    with (
        log_file.open("w") as log,
        subprocess.Popen(command, env=variables, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        for line in process.stdout or ():
            log.write(line)
            _, prefix, stage = line.partition(scenario.STAGE_PREFIX)
            if prefix:
                print_text(f"{stage.strip()} ...", stderr=True)
    if process.returncode:
        raise ServiceError(f"the demo failed; read {log_file}")


def _print_results(context: RunContext) -> None:
    """Print the incidents, the decisions with the model's accuracy under each, and the retrains."""
    history = MonitorHistory(context.store.database, context.monitor.name)
    incidents = [incident_row(incident) for incident in history.incidents]
    print_table(incidents, ("opened", "closed", "resolution", "severity", "kind", "summary"), "\nWhat was found")
    decisions = [
        {
            "from": period.start,
            "days": period.window_count,
            "action": period.action,
            "baseline": period.baseline,
            "accuracy": None if period.mean_performance is None else f"{period.mean_performance:.1%}",
        }
        for period in decision_periods(history)
    ]
    print_table(decisions, list(decisions[0]), "\nWhat was decided")
    print_retrains(history.retrains)
