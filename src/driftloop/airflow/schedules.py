"""When a monitor's DAG runs. The store decides what is due, so a run too many does no harm."""

from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, AssetAny, CronTriggerTimetable
from croniter import croniter

from driftloop.config import Monitor
from driftloop.core.data.windows import DAY, HOUR

_MINUTE = timedelta(minutes=1)


def schedule_of(monitor: Monitor) -> Any:
    given = monitor.schedule
    if given and given.assets:
        return AssetAny(*(Asset.ref(uri=name) if "://" in name else Asset.ref(name=name) for name in given.assets))
    cron = given.cron if given and given.cron else cron_of(monitor)
    return CronTriggerTimetable(cron, timezone=monitor.timezone, run_immediately=True)


def cron_of(monitor: Monitor) -> str:
    """As each window's lateness ends, and at least daily, to pick up late labels."""
    size = min(monitor.window, DAY) // _MINUTE
    late = -(-monitor.lateness // _MINUTE) % size
    minutes = range(late, DAY // _MINUTE, size)
    hours = sorted({minute // 60 for minute in minutes})
    hourly = "*" if len(hours) == DAY // HOUR else ",".join(map(str, hours))
    return f"{','.join(map(str, sorted({minute % 60 for minute in minutes})))} {hourly} * * *"


def problem_with(monitor: Monitor) -> str | None:
    cron = monitor.schedule and monitor.schedule.cron
    if cron and not croniter.is_valid(cron):
        return f"{monitor.file}: schedule.cron: {cron!r} is not a cron expression; write it as '30 2 * * *'"
    return None
