"""Tries everything that a monitor will need, and changes nothing but to bring the store's schema up to date."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from driftloop.config import Monitor
from driftloop.errors import DriftloopError, InputError
from driftloop.pipeline import environment
from driftloop.pipeline.baselines import watched_columns
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.steps import notify
from driftloop.pipeline.user_code import load_function
from driftloop.store.database import REVISION, Database
from driftloop.warehouse import checksums

Finding = tuple[str, str | DriftloopError]  # what was tried, and what came of it


def _attempt(subject: str, work: Callable[[], str]) -> Finding:
    try:
        return subject, work()
    except DriftloopError as error:
        return subject, error


def of_services() -> list[Finding]:
    return [_attempt("store", _store), _attempt("MLflow", _mlflow)]


def _store() -> str:
    with closing(Database(environment.store_url())) as database:
        return f"{database} is at schema {REVISION}"


def _mlflow() -> str:
    from driftloop.tracking.client import Tracking

    tracking = Tracking(environment.tracking_uri())
    with tracking.errors():
        tracking.client.search_experiments(max_results=1)
    return "it answers"


def of_monitor(monitor: Monitor) -> Iterator[Finding]:
    with Sources(monitor) as sources:
        yield (found := _attempt("logs", lambda: _logs(sources)))
        if not isinstance(found[1], DriftloopError):
            yield _attempt("reference", lambda: _reference(sources))
        trainer = monitor.retrain.trainer if monitor.retrain else None
        for spec in filter(None, [trainer, *monitor.measurement_settings.functions]):
            yield _attempt(spec, partial(_function, monitor, spec))
        if monitor.validation:
            yield _attempt("suite", partial(_suite, monitor, monitor.validation.suite))
        if monitor.notify:
            yield _attempt("notify", lambda: _notify(sources))


def _logs(sources: Sources) -> str:
    roles, log = watched_columns.roles(sources.monitor, sources.log), sources.log
    features = [name for name, role in roles.items() if role == "feature"]
    way = "aggregated in the warehouse" if log.pushes_down else "streamed"
    hidden = f", {len(sources.monitor.sensitive)} of them sensitive" if log.sensitive else ""
    return f"{len(features)} features{hidden}, {way}: {', '.join(features[:12])}{', ...' * (len(features) > 12)}"


def _reference(sources: Sources) -> str:
    monitor, log = sources.monitor, sources.log
    if monitor.period is None:
        table = sources.reference_table
        if not any(
            role == "feature" and table.find(name) for name, role in watched_columns.roles(monitor, log).items()
        ):
            raise InputError(f"the reference {table.title} shares no feature with the logs; check its column names")
        return f"{table.title} has {len(table.names)} columns"
    # With the label's name, the query also tries its join.
    counts = checksums.levels(
        log, [monitor.period], "", [*watched_columns.roles(monitor, log), *watched_columns.target_of(monitor).columns]
    )
    if not counts[0].total():
        first = log.edge()
        hint = f"they begin on {monitor.calendar.name(first)}" if first else "they are empty"
        raise InputError(f"the logs have no rows in the reference period, and {hint}; correct reference")
    return f"{counts[0].total():,} rows"


def _function(monitor: Monitor, spec: str) -> str:
    load_function(spec, monitor.file.parent)
    return "it loads"


def _suite(monitor: Monitor, path: str) -> str:
    from driftloop.quality import custom

    return f"{len(custom.load(monitor.resolve(path)).expectations)} expectations"


def _notify(sources: Sources) -> str:
    from driftloop.notify import sender

    return f"{len(sender(notify.addresses(sources)))} addresses; nothing was sent"
