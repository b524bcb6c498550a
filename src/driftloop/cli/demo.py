"""`driftloop demo`: plays the story in a folder of its own, then tells what happened."""

import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from statistics import fmean

from driftloop.cli.output import say, show
from driftloop.config import load_monitor
from driftloop.demo.project import MONITOR, copy_files
from driftloop.demo.story import STAGE
from driftloop.errors import InputError, ServiceError
from driftloop.local_services import airflow_environment, has_airflow
from driftloop.pipeline import environment
from driftloop.pipeline.context import RunContext, open_context
from driftloop.report.pages import monitor_page

_MARKER = ".driftloop-demo"
# The demo never touches a real store, registry or Airflow that the environment points to.
_OTHERS = (
    "DRIFTLOOP_STORE_URL",
    "MLFLOW_TRACKING_URI",
    "AIRFLOW__DATABASE",
    "AIRFLOW__CORE__EXECUTOR",
    "AIRFLOW_CONFIG",
)


def play() -> None:
    folder = environment.home() / "demo"
    if folder.exists() and not (folder / _MARKER).exists():
        raise InputError(
            f"{folder} exists and is not an earlier demo; move it, or set DRIFTLOOP_HOME to another folder"
        )
    shutil.rmtree(folder, ignore_errors=True)
    copy_files(folder)
    (folder / _MARKER).touch()
    say(
        "A courier firm's model predicts late deliveries. "
        "After four quiet weeks the temperature feed switches to Celsius"
    )
    say("for four days. Later, roadworks change which deliveries are late. Driftloop is told none of this.\n")
    if not has_airflow():
        say("Airflow is not installed, so the same pipeline runs directly. The `airflow` extra adds it.\n")
    _perform(folder)
    with open_context(load_monitor(folder / MONITOR), store_url=f"sqlite:///{folder / 'store.db'}") as context:
        _tell(context)
        (folder / "report.html").write_text(
            monitor_page(context.store.database, context.monitor.name), encoding="utf-8"
        )
    say("\nWhere to look:")
    say(f"  {folder / 'report.html'}")
    say(f"  DRIFTLOOP_HOME={folder} driftloop export {folder / MONITOR} metrics --format csv")
    if has_airflow():
        say(f"  DRIFTLOOP_HOME={folder} driftloop up {folder}    # the runs in Airflow, and the models in MLflow")


def _perform(folder: Path) -> None:
    environment = {
        name: value for name, value in airflow_environment(folder, folder).items() if not name.startswith(_OTHERS)
    }
    command = [sys.executable, "-m", "driftloop.demo.story", str(folder)]
    with (
        (folder / "demo.log").open("w") as log,
        subprocess.Popen(command, env=environment, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True) as story,
    ):
        for line in story.stdout or ():
            log.write(line)
            if STAGE in line:
                say(f"{line.partition(STAGE)[2].strip()} ...", stderr=True)
    if story.returncode:
        raise ServiceError(f"the demo failed; read {folder / 'demo.log'}")


def _tell(context: RunContext) -> None:
    views = context.store.views
    incidents = [
        row | {"opened": row["opened_window"], "closed": row["closed_window"] or "open"}
        for row in views.rows("incidents")
    ]
    show(incidents, ("opened", "closed", "kind", "summary"), "\nWhat was found")
    accuracy = {
        row["window_start"]: row["value"]
        for row in views.rows("metrics")
        if row["metric"] == "accuracy" and not row["segment"]
    }
    baseline = {row["window_start"]: row["baseline"] for row in views.rows("windows")}
    spells = []
    for (action, version), group in groupby(
        views.rows("decisions"), lambda row: (row["action"], baseline[row["window_start"]])
    ):
        days = [row["window_start"] for row in group]
        known = [accuracy[day] for day in days if accuracy.get(day) is not None]
        mean = f"{fmean(known):.1%}" if known else None
        spells.append({"from": days[0], "days": len(days), "action": action, "baseline": version, "accuracy": mean})
    show(spells, list(spells[0]), "\nWhat was decided")
    show(
        views.rows("retrains"),
        ("window_start", "outcome", "champion_version", "challenger_version", "reason"),
        "\nRetrains",
    )
