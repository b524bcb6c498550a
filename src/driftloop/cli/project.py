"""Commands that set things up."""

from pathlib import Path

import click

_project = click.argument("project", type=click.Path(path_type=Path, file_okay=False), default=".")


@click.command()
@click.argument("directory", type=click.Path(path_type=Path, file_okay=False))
def init(directory: Path) -> None:
    """Make an Airflow project with an example monitor and its logs."""
    from driftloop.demo.project import create

    monitor = create(directory)
    click.echo(
        f"Made {directory}. Next:\n  driftloop run {monitor}    # without Airflow\n  driftloop up {directory}    "
        "# in Airflow"
    )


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
