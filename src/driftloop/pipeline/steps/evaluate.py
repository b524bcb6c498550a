"""The evaluate step: replay the charts, incidents and decisions from the earliest window that is new or has changed."""

from driftloop.core.data.windows import DAY, HOUR
from driftloop.pipeline import suite_evidence
from driftloop.pipeline.baselines.replay import replay
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.lateness import effective_lateness
from driftloop.store.records import ProfileRecord, Todo
from driftloop.store.store import Store


def evaluate(context: RunContext) -> int:
    """Evaluate the windows that are waiting, and return how many have new or restated results."""
    store = context.store
    with context.lock():
        windows = _windows_to_replay(store)
        if windows:
            replay(context, windows)
        with_new_labels = store.measurements.waiting(Todo.RESTATE)
        for record in with_new_labels:
            store.results.restate(record.window_start)
        _save_stale_after(context)
        if windows and context.validates:
            suite_evidence.record_fault_windows(context, windows[0].window_start)
        return len(windows) + len(with_new_labels)


def _windows_to_replay(store: Store) -> list[ProfileRecord]:
    """The first window that is waiting and, since each depends on those before it, all that follow."""
    waiting = store.measurements.waiting(Todo.EVALUATE)
    if not waiting:
        return []
    store.measurements.reopen_from(waiting[0].window_start)
    waiting = store.measurements.waiting(Todo.EVALUATE)
    # Another run may have profiled more since this one validated. Those windows, and what follows, are left to it.
    if unvalidated := store.measurements.waiting(Todo.VALIDATE):
        return [record for record in waiting if record.window_start < unvalidated[0].window_start]
    return waiting


def _save_stale_after(context: RunContext) -> None:
    """The monitor counts as stale once its next window is overdue by a window, or by an hour to two days."""
    monitor, latest = context.monitor, context.store.results.latest()
    if latest is None:
        return
    next_due = monitor.calendar.at(latest.window_end).end + effective_lateness(monitor, context.store)
    grace = min(max(monitor.window, HOUR), 2 * DAY)
    context.store.monitors.save_stale_after(next_due + grace)
