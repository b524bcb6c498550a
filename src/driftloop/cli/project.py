"""Commands that set things up."""

import json
import sys
from contextlib import closing
from pathlib import Path

import click

from driftloop.errors import InputError

_folder = click.Path(path_type=Path, file_okay=False)
_ROLE_OPTIONS = ("timestamp", "label", "prediction", "score")


@click.command()
@click.argument("directory", type=_folder)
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
    from driftloop.demo.project import create_example
    from driftloop.pipeline.onboarding.propose import write_proposal

    # The options that do not name a column's role are keys of the monitor's `source`.
    source = {key: value for key, value in options.items() if value}
    roles = {role: source.pop(role) for role in _ROLE_OPTIONS if role in source}
    if source or roles:
        monitor = write_proposal(directory, name, source, roles)
        click.echo(monitor.read_text(encoding="utf-8"))
    else:
        monitor = create_example(directory)
    click.echo(f"Wrote {monitor}. Next:")
    click.echo(f"  driftloop check {monitor}")
    click.echo(f"  driftloop run {monitor}    # without Airflow")
    click.echo(f"  driftloop up {directory}    # in Airflow")


@click.command()
@click.argument("monitors", type=click.Path(path_type=Path), default="include/monitors")
def check(monitors: Path) -> None:
    """Test a monitor, or a folder of them: configuration, connections, columns and migrations."""
    from driftloop.cli.output import print_table
    from driftloop.config import load_folder, load_monitor
    from driftloop.pipeline.onboarding.check import CheckResult, check_monitor, check_services

    valid, problems = load_folder(monitors) if monitors.is_dir() else ([load_monitor(monitors)], [])
    results = [CheckResult.failed("configuration", InputError(problem)) for problem in problems]
    results += check_services()
    for monitor in valid:
        results += check_monitor(monitor)
    rows = [
        {"status": "failed" if result.error else "ok", "check": result.subject, "detail": result.detail}
        for result in results
    ]
    print_table(rows, ("status", "check", "detail"))
    sys.exit(min((result.error.exit_status for result in results if result.error), default=0))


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
    from driftloop.cli.demo import run_demo

    run_demo()


@click.command()
@click.argument("project", type=_folder, default=".")
@click.option("--airflow-port", type=int, default=8080, show_default=True)
@click.option("--mlflow-port", type=int, default=5000, show_default=True)
def up(project: Path, airflow_port: int, mlflow_port: int) -> None:
    """Start Airflow and MLflow on this machine's loopback address, until Ctrl-C."""
    from driftloop.cli.up import serve

    serve(project.absolute(), airflow_port, mlflow_port)
