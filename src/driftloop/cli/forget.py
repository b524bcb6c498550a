"""The command that deletes a monitor's results, or one column's values."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from driftloop.errors import InputError

if TYPE_CHECKING:
    from driftloop.store.store import Store


@click.command()
@click.argument("monitor")
@click.option("--column", metavar="NAME", help="Delete only this column's values, and never store them again.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def forget(monitor: str, column: str | None, yes: bool) -> None:
    """Delete a monitor's results, or one column's values.

    MONITOR is its file or, if that is gone, its name. Registered models are never deleted.
    """
    from driftloop.pipeline import environment
    from driftloop.pipeline.forget import find_monitor
    from driftloop.store.database import Database
    from driftloop.store.store import Store

    with closing(Database(environment.store_url())) as database:
        name = find_monitor(database, monitor)
        if column is None:
            _forget_monitor(Store(database, name), name, yes)
        else:
            _forget_column(Store(database, name), name, column, yes)


def _forget_monitor(store: "Store", name: str, yes: bool) -> None:
    from driftloop.pipeline.forget import forget_monitor

    for incident in store.incidents.all_open():
        if incident.pages:
            click.echo(
                f"{incident.incident_id} is open, and nobody will be told how it ends. "
                "Tell whoever was paged, and resolve it in your on-call tool."
            )
    _confirm(f"Delete every result of {name} from the store at {store.database}, and from MLflow?", yes)
    leftovers = forget_monitor(store.database, name)
    click.echo("\n".join([f"Forgot {name}. Its next run starts afresh.", *leftovers]))


def _forget_column(store: "Store", name: str, given_column: str, yes: bool) -> None:
    from driftloop.pipeline.forget import find_column, forget_column

    column, role = find_column(store, given_column)
    if role in ("feature", "identifier"):
        what, outcome = "values", "It is still watched, with its values hidden."
    else:
        what, outcome = "personal values", f"Its other values stay, since results need a model's {role}."
    _confirm(f"Delete the {what} of {column} from the results of {name}, and its reports from MLflow?", yes)
    leftovers = forget_column(store.database, name, column)
    copies = "Messages that were sent, saved reports, models and backups are out of reach."
    click.echo("\n".join([f"Forgot the {what} of {column}. {outcome}", *leftovers, copies]))


def _confirm(question: str, yes: bool) -> None:
    """Raise unless the answer is yes. It may be piped in."""
    try:
        if yes or click.confirm(f"{question} This cannot be undone."):
            return
    except click.Abort:  # there was nothing to read, or the person pressed Ctrl-C
        click.echo()
        if not sys.stdin.isatty():
            raise InputError("nothing was deleted, since there is no terminal to ask on; add --yes") from None
    raise InputError("nothing was deleted")
