"""How far the logs are complete on the real clock: by the monitor's `lateness`, or else by what its runs have seen."""

import logging
from datetime import datetime, timedelta

from driftloop.config import Monitor
from driftloop.core.data.lateness import COUNTED_PERIOD, LoadHistory, RowCounts
from driftloop.pipeline.context import RunContext
from driftloop.store.store import Store
from driftloop.warehouse.counts import count_rows

logger = logging.getLogger(__name__)

# Long windows are counted at least this far back, to have some to compare with. Short ones are limited, for speed.
_MIN_COUNTED_WINDOWS, _MAX_COUNTED_WINDOWS = 8, 2_000


def observe_logs(context: RunContext, now: datetime) -> datetime:
    """Learn from the logs as they are now, and return the time up to which they can be taken as complete."""
    monitor, store = context.monitor, context.store
    if not monitor.learns_lateness:
        return now - monitor.lateness

    counts = _count_latest_windows(context, now)
    history = _stored_history(monitor, store)
    if history is None or history.seen_at > now:
        history = LoadHistory.begin(monitor.window, counts)
    else:
        history = history.after(counts)
    store.monitors.save_load_history(history)

    complete_until = history.complete_until(counts, store.measurements.profiled_until())
    if complete_until < now:
        window = monitor.calendar.at(complete_until)
        deadline = (window.end + history.longest_wait).astimezone(monitor.calendar.zone)
        logger.warning(
            "%s: rows seem to come late, so %s waits for them, at most until %s. Set `lateness` to choose the wait",
            monitor.name,
            monitor.calendar.name(window.start),
            f"{deadline:%Y-%m-%d %H:%M}",
        )
    return complete_until


def effective_lateness(monitor: Monitor, store: Store) -> timedelta:
    """The longest that a window waits for rows after its end: the monitor's `lateness`, or what has been learnt."""
    history = _stored_history(monitor, store) if monitor.learns_lateness else None
    return history.longest_wait if history else monitor.lateness


def _stored_history(monitor: Monitor, store: Store) -> LoadHistory | None:
    """What was seen of windows of another size says nothing of these."""
    history = store.monitors.load_history()
    return history if history and history.window_size == monitor.window else None


def _count_latest_windows(context: RunContext, now: datetime) -> RowCounts:
    calendar = context.monitor.calendar
    period = min(max(COUNTED_PERIOD, _MIN_COUNTED_WINDOWS * calendar.size), _MAX_COUNTED_WINDOWS * calendar.size)
    windows = list(calendar.cover(calendar.at(now - period).start, calendar.at(now).end))
    return RowCounts(now, dict(zip(windows, count_rows(context.sources.log, windows), strict=True)))
