"""When a monitor's DAG runs. The store decides what is due, so a run too many does no harm."""

import math
from datetime import timedelta

from airflow.sdk import Asset, AssetAny, CronTriggerTimetable
from croniter import croniter

from driftloop.config import Monitor
from driftloop.core.data.windows import DAY, HOUR

_MINUTE = timedelta(minutes=1)


def schedule_of(monitor: Monitor) -> AssetAny | CronTriggerTimetable:
    """The monitor's assets or cron expression, or else a schedule that follows its windows."""
    configured = monitor.schedule
    if configured and configured.assets:
        assets = [Asset.ref(uri=name) if "://" in name else Asset.ref(name=name) for name in configured.assets]
        return AssetAny(*assets)
    cron = configured.cron if configured and configured.cron else default_cron(monitor)
    return CronTriggerTimetable(cron, timezone=monitor.timezone, run_immediately=True)


def default_cron(monitor: Monitor) -> str:
    """Run as each window's lateness ends, and at least daily, to pick up late labels."""
    minutes_between_runs = min(monitor.window, DAY) // _MINUTE
    first_run = math.ceil(monitor.lateness / _MINUTE) % minutes_between_runs
    minutes_of_day = range(first_run, DAY // _MINUTE, minutes_between_runs)
    hours = {minute // 60 for minute in minutes_of_day}
    minutes = {minute % 60 for minute in minutes_of_day}
    hour_field = "*" if len(hours) == DAY // HOUR else _cron_list(hours)
    return f"{_cron_list(minutes)} {hour_field} * * *"


def _cron_list(values: set[int]) -> str:
    return ",".join(str(value) for value in sorted(values))


def schedule_problem(monitor: Monitor) -> str | None:
    """What is wrong with the monitor's cron expression, if anything."""
    cron = monitor.schedule.cron if monitor.schedule else None
    if cron and not croniter.is_valid(cron):
        return f"{monitor.file}: schedule.cron: {cron!r} is not a cron expression; write it as '30 2 * * *'"
    return None
