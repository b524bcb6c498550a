"""Tries everything that a monitor will need. It changes nothing, except to bring the store's schema up to date."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple, Self

from driftloop.config import Monitor
from driftloop.errors import DriftloopError, InputError
from driftloop.pipeline import environment
from driftloop.pipeline.baselines import watched_columns
from driftloop.pipeline.registry import MLflowConnection
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.steps.notify import read_addresses
from driftloop.pipeline.user_code import load_function
from driftloop.store.database import REVISION, Database
from driftloop.warehouse.counts import count_rows

_MAX_LISTED_FEATURES = 12


class CheckResult(NamedTuple):
    """What was tried, what came of it in words, and the error if it failed."""

    subject: str
    detail: str
    error: DriftloopError | None = None

    @classmethod
    def failed(cls, subject: str, error: DriftloopError) -> Self:
        return cls(subject, str(error), error)


def check_services() -> list[CheckResult]:
    """Try the store and MLflow, which all monitors share."""
    return [_attempt("store", _check_store), _attempt("MLflow", _check_mlflow)]


def check_monitor(monitor: Monitor) -> list[CheckResult]:
    """Try a monitor's logs and reference, and any functions, suite and addresses that it names."""

    def attempt(subject: str, check: Callable[[], str]) -> CheckResult:
        return _attempt(f"{monitor.name}: {subject}", check)

    with Sources(monitor) as sources:
        logs = attempt("logs", partial(_check_logs, sources))
        results = [logs]
        if logs.error is None:
            results.append(attempt("reference", partial(_check_reference, sources)))
    functions = list(monitor.measurement_settings.functions)
    if monitor.retrain and monitor.retrain.trainer:
        functions.insert(0, monitor.retrain.trainer)
    results += [attempt(spec, partial(_check_function, monitor, spec)) for spec in functions]
    if monitor.validation:
        results.append(attempt("suite", partial(_check_suite, monitor, monitor.validation.suite)))
    if monitor.notify:
        results.append(attempt("notify", partial(_check_addresses, monitor)))
    return results


def _attempt(subject: str, check: Callable[[], str]) -> CheckResult:
    """Run a check, which returns what it found in words, or raises."""
    try:
        return CheckResult(subject, check())
    except DriftloopError as error:
        return CheckResult.failed(subject, error)


def _check_store() -> str:
    with closing(Database(environment.store_url())) as database:
        return f"{database} is at schema {REVISION}"


def _check_mlflow() -> str:
    MLflowConnection(environment.tracking_uri()).tracking.ping()
    return "it answers"


def _check_logs(sources: Sources) -> str:
    monitor, log = sources.monitor, sources.log
    features = [name for name, role in watched_columns.roles(monitor, log).items() if role == "feature"]
    sensitive = f", {len(monitor.sensitive)} of them sensitive" if log.sensitive else ""
    method = "aggregated in the warehouse" if log.pushes_down else "streamed"
    listed = ", ".join(features[:_MAX_LISTED_FEATURES])
    if len(features) > _MAX_LISTED_FEATURES:
        listed += ", ..."
    return f"{len(features)} features{sensitive}, {method}: {listed}"


def _check_reference(sources: Sources) -> str:
    """A reference table must share a feature with the logs, and a reference period must have rows."""
    monitor, log = sources.monitor, sources.log
    roles = watched_columns.roles(monitor, log)
    if monitor.period is None:
        table = sources.reference_table
        watched_columns.reference_roles(table, roles)  # raises if they share no feature
        return f"{table.title} has {len(table.names)} columns"

    # Selecting the label too tries its join.
    columns = [*roles, *watched_columns.target_of(monitor).columns]
    (row_count,) = count_rows(log, [monitor.period], also_select=columns)
    if not row_count:
        first_time = log.first_time()
        hint = f"they begin on {monitor.calendar.name(first_time)}" if first_time else "they are empty"
        raise InputError(f"the logs have no rows in the reference period, and {hint}; correct reference")
    return f"{row_count:,} rows"


def _check_function(monitor: Monitor, spec: str) -> str:
    load_function(spec, monitor.file.parent)
    return "it loads"


def _check_suite(monitor: Monitor, path: str) -> str:
    from driftloop.quality.custom import UserSuite  # loads Great Expectations, which is slow

    return f"{UserSuite(monitor.resolve(path)).expectation_count} expectations"


def _check_addresses(monitor: Monitor) -> str:
    from driftloop.notify.channels import open_channel  # loads Apprise, which is slow

    channels = [open_channel(address) for address in dict.fromkeys(read_addresses(monitor))]
    return f"{len(channels)} addresses; nothing was sent"
