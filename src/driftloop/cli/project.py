"""Commands that set things up."""

import json
import os
import re
import sys
from contextlib import closing
from pathlib import Path

import click

_project = click.argument("project", type=click.Path(path_type=Path, file_okay=False), default=".")


@click.command()
@click.argument("directory", type=click.Path(path_type=Path, file_okay=False))
@click.option("--from", "path", metavar="PATH", help="Propose a monitor for this log file, folder or glob.")
@click.option("--table", help="Or for this table, with --conn-id or --url-env.")
@click.option("--conn-id", help="An Airflow connection, from AIRFLOW_CONN_*.")
@click.option("--url-env", metavar="VARIABLE", help="A variable that holds the warehouse's URL.")
@click.option("--name", help="The monitor's name. Default: the file's or table's.")
@click.option("--timestamp", metavar="COLUMN", help="This and the next three are guessed if left out.")
@click.option("--label", metavar="COLUMN")
@click.option("--prediction", metavar="COLUMN")
@click.option("--score", metavar="COLUMN")
@click.option("--timestamp-format", metavar="FORMAT", help="Such as %d/%m/%Y, where dates are ambiguous.")
@click.option("--decimal", type=click.Choice([".", ","]), help="A CSV's decimal mark, where it is ambiguous.")
def init(directory: Path, name: str | None, **options: str | None) -> None:
    """Make an Airflow project, with a monitor proposed for your log or with an example."""
    from driftloop.demo.project import create

    given = {key: value for key, value in options.items() if value}
    monitor = _propose(directory, name, given) if given else create(directory)
    click.echo(f"Wrote {monitor}. Next:")
    click.echo(f"  driftloop check {monitor}\n  driftloop run {monitor}    # without Airflow")
    click.echo(f"  driftloop up {directory}    # in Airflow")


def _propose(directory: Path, name: str | None, source: dict[str, str]) -> Path:
    from driftloop.demo.project import MONITOR, copy_files
    from driftloop.errors import InputError
    from driftloop.pipeline.onboarding.propose import propose

    roles: dict[str, str] = {
        role: source.pop(role) for role in ("timestamp", "label", "prediction", "score") if role in source
    }
    folder = directory / MONITOR.parent
    title = source.get("table", "").rpartition(".")[2] or Path(source.get("path", "")).name.partition(".")[0]
    name = name or re.sub(r"[^A-Za-z0-9]+", "_", title).strip("_") or "monitor"
    if (file := folder / f"{name}.yaml").exists():
        raise InputError(f"{file} exists, and would be overwritten; choose another --name")
    # The folder may not exist yet, so the log is looked at by its full path.
    path = str(Path(source["path"]).expanduser().absolute()) if "path" in source else None
    text = propose(name, source | ({"path": path} if path else {}), roles, path and os.path.relpath(path, folder))
    copy_files(directory, example=False)
    file.write_text(text, encoding="utf-8")
    click.echo(text)
    return file


@click.command()
@click.argument("monitors", type=click.Path(path_type=Path), default="include/monitors")
def check(monitors: Path) -> None:
    """Test a monitor, or a folder of them: configuration, connections, columns and migrations."""
    from driftloop.cli.output import show
    from driftloop.config import load_folder, load_monitor
    from driftloop.errors import DriftloopError, InputError
    from driftloop.pipeline.onboarding import check

    valid, problems = load_folder(monitors) if monitors.is_dir() else ([load_monitor(monitors)], [])
    findings = [("configuration", InputError(problem)) for problem in problems] + check.of_services()
    findings += [(f"{one.name}: {subject}", found) for one in valid for subject, found in check.of_monitor(one)]
    failures = [found for _, found in findings if isinstance(found, DriftloopError)]
    rows = [
        {"status": "failed" if found in failures else "ok", "check": subject, "detail": found}
        for subject, found in findings
    ]
    show(rows, ("status", "check", "detail"))
    sys.exit(min((failure.exit_status for failure in failures), default=0))


@click.command()
def schema() -> None:
    """Print the JSON Schema of monitor files."""
    from driftloop.config.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=1))


@click.command()
@click.argument("role")
def grant(role: str) -> None:
    """Let a PostgreSQL role read the views, and nothing else. It is made if need be."""
    from driftloop.pipeline import environment
    from driftloop.store import views
    from driftloop.store.database import Database

    with closing(Database(environment.store_url())) as database:
        views.grant(database, role)
    click.echo(f"{role} can read the views.")


@click.command()
def demo() -> None:
    """Monitor a small model through quiet weeks, a broken feed and a real change."""
    from driftloop.cli.demo import play

    play()


@click.command()
@_project
@click.option("--airflow-port", type=int, default=8080, show_default=True)
@click.option("--mlflow-port", type=int, default=5000, show_default=True)
def up(project: Path, airflow_port: int, mlflow_port: int) -> None:
    """Start Airflow and MLflow on this machine's loopback address, until Ctrl-C."""
    from driftloop.cli.up import serve

    serve(project.absolute(), airflow_port, mlflow_port)
