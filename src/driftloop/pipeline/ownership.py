"""Keeps two files with one `name` from overwriting each other's results."""

import hashlib
import re
from datetime import datetime
from pathlib import Path

from driftloop.config import Monitor
from driftloop.errors import InputError
from driftloop.pipeline.baselines.watched_columns import has_same_target
from driftloop.pipeline.context import RunContext
from driftloop.store.records import MonitorRecord
from driftloop.warehouse.checksums import ChecksumColumns, same_rows, window_checksums

_COMPARED_WINDOWS = 7  # the very latest may have had late rows since
# Airflow's Git bundles and git-sync check each commit out in a folder of that name.
_COMMIT_FOLDER = re.compile(r"/[0-9a-f]{40}/")


def check_name(context: RunContext, now: datetime) -> None:
    """Raise an `InputError` if the monitor's name holds the results of other logs.

    A file may move, and it may be edited to read other logs. If both happen at once, its logs must hold the same rows.
    """
    monitor, store = context.monitor, context.store
    stored = store.monitors.get()
    if stored and stored.file and store.results.latest() and _is_other_monitor(context, stored, Path(stored.file), now):
        raise InputError(
            f"{monitor.file}: the name {monitor.name!r} holds the results of {stored.file}, which reads other logs. "
            f"Give this monitor a name of its own, or delete those results with `driftloop forget {monitor.name}`. "
            "If it is the same monitor, move its file in one run and edit it in another"
        )


def record_owner(context: RunContext) -> None:
    """Record this file and its logs as the ones that the name stands for."""
    monitor = context.monitor
    context.store.monitors.save_location(file=str(monitor.file.resolve()), source=_source_digest(monitor))


def _is_other_monitor(context: RunContext, stored: MonitorRecord, stored_file: Path, now: datetime) -> bool:
    file = context.monitor.file.resolve()
    has_moved = file.name == stored_file.name and not stored_file.exists()
    if has_moved or _COMMIT_FOLDER.sub("/", str(file)) == _COMMIT_FOLDER.sub("/", str(stored_file)):
        return False
    if not has_same_target(context.monitor, context.store.baselines.current()):
        return True
    return stored.source != _source_digest(context.monitor) and not _holds_stored_rows(context, now)


def _source_digest(monitor: Monitor) -> str:
    """Of where the logs are. A query may quote values, so it is not stored as it is."""
    source = monitor.source
    path = str(monitor.resolve(source.path).resolve()) if source.path else None
    return hashlib.sha256(repr((path, source.conn_id, source.url_env, source.table, source.query)).encode()).hexdigest()


def _holds_stored_rows(context: RunContext, now: datetime) -> bool:
    """Do the logs hold any of the latest windows just as it was measured?"""
    store = context.store
    latest = store.results.before(None, _COMPARED_WINDOWS)
    baseline = store.baselines.all()[latest[-1].baseline - 1]
    records = [
        each for each in store.measurements.profiled_since(latest[0].window_start) if each.baseline == baseline.number
    ]
    columns = ChecksumColumns(baseline.checksum_columns, hashes_rows=False)
    checksums = window_checksums(context.sources.log, [record.window for record in records], now, columns)
    return any(
        record.row_count and same_rows(record.checksums.rows, current.rows)
        for record, current in zip(records, checksums, strict=True)
    )
