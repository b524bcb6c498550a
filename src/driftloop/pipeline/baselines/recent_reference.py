"""Chooses a reference among the rows that the logs still hold, since warehouses expire old ones."""

from driftloop.core.data.windows import Window
from driftloop.pipeline.baselines.accepted_faults import MIN_REFERENCE_WINDOWS, are_enough, have_enough_rows
from driftloop.pipeline.baselines.fit import MAX_REFERENCE_WINDOWS
from driftloop.pipeline.context import RunContext
from driftloop.store.records import IncidentRecord, WindowRecord
from driftloop.warehouse.counts import count_rows


def surviving_part(context: RunContext, period: Window) -> Window | None:
    """The period from its first whole window that the logs hold. None if that leaves nothing."""
    first_row = context.sources.log.first_time()
    calendar = context.monitor.calendar
    if first_row is None:
        return None
    if first_row < calendar.at(period.start).end:
        return period
    start = calendar.at(first_row).end  # the first row's own window has probably lost some
    return Window(start, period.end) if start < period.end else None


def recent_reference(context: RunContext, allowed: Window, window_count: int) -> Window | None:
    """Up to `window_count` of the latest evaluated windows in `allowed` that are fit to be a reference.

    They are clear of every incident if enough are, and otherwise of faults and bad releases.
    """
    windows = [record for record in context.store.results.since(allowed.start) if record.window_end <= allowed.end]
    windows = _still_whole(context, windows[-MAX_REFERENCE_WINDOWS:])
    incidents = [incident for incident in context.store.incidents.all() if incident.resolution != "withdrawn"]
    broken = [incident for incident in incidents if incident.action == "fix_data" or incident.kind == "release"]
    clear, unbroken = _runs_clear_of(incidents, windows), _runs_clear_of(broken, windows)
    # Limits that rest on only a few windows start wide, and tighten later.
    choices = (
        [*filter(are_enough, clear)] or [*filter(have_enough_rows, clear)] or [*filter(have_enough_rows, unbroken)]
    )
    if not choices:
        return None
    chosen = choices[-1][-max(window_count, MIN_REFERENCE_WINDOWS) :]
    return Window(chosen[0].window_start, chosen[-1].window_end)


def _still_whole(context: RunContext, windows: list[WindowRecord]) -> list[WindowRecord]:
    """The windows after the last one that has lost rows."""
    counts = count_rows(context.sources.log, [record.window for record in windows]) if windows else []
    shrunk = [position for position, record in enumerate(windows) if counts[position] < record.row_count]
    return windows[max(shrunk, default=-1) + 1 :]


def _runs_clear_of(incidents: list[IncidentRecord], windows: list[WindowRecord]) -> list[list[WindowRecord]]:
    """The unbroken runs of windows that no incident spoils. None is from before a change that has become normal."""
    lasting = [each for each in incidents if each.resolution in ("settled", "accepted", "dismissed")]
    runs: list[list[WindowRecord]] = [[]]
    for window in windows:
        is_outdated = any(window.window_start <= incident.estimated_start for incident in lasting)
        if is_outdated or any(_spoils(incident, window) for incident in incidents if incident not in lasting):
            runs.append([])
        else:
            runs[-1].append(window)
    return runs


def _spoils(incident: IncidentRecord, window: WindowRecord) -> bool:
    has_begun = window.window_end > incident.estimated_start
    return has_begun and (incident.is_open or window.window_start <= incident.last_off_window)
