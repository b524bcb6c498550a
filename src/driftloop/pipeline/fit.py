"""Fits a baseline: one pass over the reference to choose the grid, and one to count on it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from driftloop.core import checks, influence
from driftloop.core.baseline import Baseline
from driftloop.core.chunk import Chunk
from driftloop.core.grid import MAX_SEGMENTS, Grid, Role
from driftloop.core.labels.arrivals import TIME
from driftloop.core.labels.target import Target
from driftloop.core.profile import Profile
from driftloop.core.reference import Reference
from driftloop.core.sample import SAMPLE_ROWS, Sample, sample_rows
from driftloop.core.series import Track
from driftloop.core.statistics.meter import Meter, fit
from driftloop.core.survey import ColumnSurvey, choose_grid, survey
from driftloop.core.values import class_name
from driftloop.core.windows import Window
from driftloop.errors import InputError, NotReadyError, nearest
from driftloop.pipeline import columns, measure, pushdown
from driftloop.pipeline.outside import Surroundings
from driftloop.pipeline.session import Warehouse
from driftloop.pipeline.windowing import rechunk
from driftloop.warehouse import census

logger = logging.getLogger(__name__)
MAX_REFERENCE_WINDOWS = 20_000
_TRACK_CELLS = 8_000_000  # limits come from the latest windows that fit
_KEPT_BYTES = 300_000_000
_INFLUENCE_ROWS = 10_000


@dataclass
class _Part:
    """Some columns of the reference, and the rows that they come from."""

    roles: dict[str, Role]
    read: Callable[[], Iterator[pa.Table]]
    untyped: list[str]
    absence: str  # what to say if there are no rows
    span: Window | None = None  # of the log, if that is where they are
    also: Iterable[str] = ()  # columns that only the sample needs


def fit_baseline(
    warehouse: Warehouse, period: Window | None, earliest: datetime | None, complete_until: datetime, live: bool = False
) -> Baseline:
    """`earliest` is where the stored windows end. `live` says that the period's outputs are not this model's."""
    monitor, calendar = warehouse.monitor, warehouse.monitor.calendar
    roles, target = columns.roles(monitor, warehouse.log), columns.target_of(monitor)
    if period and period.end > complete_until:
        raise NotReadyError(f"nothing is due: the reference period runs until {calendar.name(period.end)}")
    start = earliest or _first_window(warehouse, period)
    start = max(start, calendar.ceil(period.end)) if period else start
    windows = list(islice(calendar.cover(*period), MAX_REFERENCE_WINDOWS + 1)) if period else []
    if len(windows) > MAX_REFERENCE_WINDOWS:
        raise InputError(
            f"the reference has over {MAX_REFERENCE_WINDOWS:,} windows; shorten it, or lengthen the window"
        )
    kept_roles = {name: role for name, role in roles.items() if role == "feature" or not live}
    parts = [_from_log(warehouse, kept_roles, period) if period else _from_table(warehouse, roles)]
    parts += _first_outputs(warehouse, roles, parts[0], start, complete_until)
    surveyed = [_survey(warehouse, part) for part in parts]
    found = [column for columns_, _, _ in surveyed for column in columns_]
    grid = replace(choose_grid(found, monitor.bins), row_means=columns.row_means(monitor, warehouse.log, found))
    _check_outputs(grid, target)
    for column in (column for column in found if column.segment and len(column.counts) > MAX_SEGMENTS):
        logger.warning(
            "%s has %d levels; only the largest %d are segments", column.name, len(column.counts), MAX_SEGMENTS
        )

    typical, kept = surveyed[0][2] / max(len(windows), 1), None
    if period and len(parts) == 1:
        whole, kept = _profile_windows(warehouse, windows, grid, typical)
        whole = replace(whole, summaries=[column.summary for column in found])
    else:
        whole = reduce(Profile.merge, (_profile_part(warehouse, part, grid) for part in parts))
    reference, outside = (
        Reference(grid, whole, replace(monitor.setup, positive=target.positive)),
        Surroundings(warehouse),
    )
    fitted = fit(
        [*checks.UNIVARIATE, *checks.DEFAULT, *reference.setup.checks], reference, Chunk(surveyed[0][1]), outside
    )
    meter = Meter(reference, fitted)
    full = [window for window in windows if window == calendar.at(window.start)]
    full = full[-max(_TRACK_CELLS // len(meter.series), 60) :]
    scanned = measure.scan(warehouse, full, grid, None, typical) if kept is None else kept
    track = _track(
        meter, reference, warehouse.progress(scanned, "Measuring the reference", len(full)), set(full), outside
    )
    if len(parts) > 1:
        track.values[:, [one.column in parts[1].roles or one.about in ("output", "bias") for one in meter.series]] = (
            np.nan
        )
    reach = max((one.lag + one.span for one in reference.setup.comparisons), default=timedelta(0))
    profiles = [
        (moment, profile) for moment, profile in outside.profiles.items() if moment >= start - reach - calendar.size
    ]
    weights = influence.estimate(reference, Chunk(surveyed[-1][1].slice(0, _INFLUENCE_ROWS)))
    return Baseline(
        start, period, reference, fitted, meter.series, track, target, weights, profiles, typical, live or not period
    )


def _first_window(warehouse: Warehouse, period: Window | None) -> datetime:
    calendar, start = warehouse.monitor.calendar, warehouse.monitor.start
    if start or period:
        return calendar.ceil(calendar.utc(start) if start else period.end)  # type: ignore[union-attr]
    if first := warehouse.log.edge():
        return calendar.at(first).start
    raise NotReadyError("nothing is due: the logs have no rows yet")


def _from_log(warehouse: Warehouse, roles: dict[str, Role], span: Window, also: Iterable[str] = ()) -> _Part:
    log, calendar = warehouse.log, warehouse.monitor.calendar
    untyped = [name for name in roles if (place := log.locate(name)) and place[0].is_untyped(place[1])]
    when = f"from {calendar.name(span.start)} to {calendar.name(span.end)}"
    absence = f"the logs have no rows {when}; check reference, source.timestamp and timezone"
    return _Part(roles, lambda: log.scan(span, [*roles, *also]), untyped, absence, span, also)


def _from_table(warehouse: Warehouse, roles: dict[str, Role]) -> _Part:
    table, monitor = warehouse.reference_table, warehouse.monitor
    held = {name: role for name, role in roles.items() if table.find(name)}
    for name in (*(monitor.features or ()), *monitor.segment_columns):
        if name not in held:
            raise InputError(f"the reference {table.title} has no column {name!r}. {nearest(name, table.names)}")
    if "feature" not in held.values():
        raise InputError(f"the reference {table.title} shares no feature with the logs; check its column names")
    untyped = [name for name in held if table.is_untyped(table.find(name) or "")]
    return _Part(held, lambda: table.read(list(held)), untyped, f"the reference {table.title} has no rows; fill it")


def _first_outputs(
    warehouse: Warehouse, roles: dict[str, Role], known: _Part, start: datetime, complete_until: datetime
) -> list[_Part]:
    """Where the reference has none of this model's outputs, as a training set has not, the first window's serve."""
    outputs: dict[str, Role] = {n: role for n, role in roles.items() if n not in known.roles and role != "feature"}
    calendar = warehouse.monitor.calendar
    if outputs and calendar.at(start).end > complete_until:
        raise NotReadyError(f"nothing is due: the first window runs until {calendar.name(calendar.at(start).end)}")
    return [_from_log(warehouse, outputs, calendar.at(start), also=known.roles)] if outputs else []


def _survey(warehouse: Warehouse, part: _Part) -> tuple[list[ColumnSurvey], pa.Table, int]:
    """The columns, a sample of the rows, and how many there were."""
    log, size = warehouse.log, sample_rows(len(part.roles))
    if part.span and (table := pushdown.sampled(log, part.span, [*part.roles, *part.also], size)):
        table = Sample.of(table, size, [TIME, *part.roles]).rows
        found = columns.surveys(warehouse.monitor, part.roles, table, part.untyped)
        pushdown.survey_columns(log, part.span, found, Chunk(table), None)
        return found, table, census.rows(log, [part.span])[0]
    chunks = rechunk(part.read())
    first = next(chunks, None)
    if first is None:
        raise InputError(part.absence)
    found = columns.surveys(warehouse.monitor, part.roles, first.table, part.untyped)
    sample, rows = None, 0
    for chunk in chain([first], chunks):
        rows += survey(found, [chunk])
        more = Sample.of(chunk.table, size, [TIME, *part.roles])
        sample = sample.merge(more) if sample else more
    assert sample is not None
    return found, sample.rows, rows


def _profile_part(warehouse: Warehouse, part: _Part, grid: Grid) -> Profile:
    if part.span and (table := pushdown.sampled(warehouse.log, part.span, list(part.roles), SAMPLE_ROWS)):
        return pushdown.profile(warehouse.log, part.span, grid, Chunk(table), only=part.roles)
    return reduce(Profile.merge, (Profile.of(grid, chunk, part.roles) for chunk in rechunk(part.read())))


def _check_outputs(grid: Grid, target: Target) -> None:
    for column in grid.columns:
        if column.role != "prediction" or not target.positive:
            continue
        classes = {class_name(level) for level in column.levels}
        if len(classes) > 1 and target.positive not in classes and not classes <= {"0", "1"}:
            shown = ", ".join(column.levels[:5])
            raise InputError(
                f"{column.name} holds {shown}, and never {target.positive!r}; set model.positive to the positive class"
            )


def _profile_windows(
    warehouse: Warehouse, windows: list[Window], grid: Grid, typical_rows: float
) -> tuple[Profile, list[measure.Scanned] | None]:
    """The whole reference's counts, and its windows' if they are small enough to keep; if not, they are read again."""
    whole, kept, size = Profile.empty(grid), list[measure.Scanned](), 0
    scanned = measure.scan(warehouse, windows, grid, None, typical_rows)
    for found in warehouse.progress(scanned, "Reading the reference", len(windows)):
        if found.profile and found.sample:
            whole = whole.merge(replace(found.profile, summaries=whole.summaries))
            found = replace(found, profile=found.profile.for_storage())
            size += found.sample.rows.nbytes + whole.counts.nbytes + 5_000 * len(grid.columns)
        kept = [*kept, found] if size < _KEPT_BYTES else []
    return whole, kept if size < _KEPT_BYTES else None


def _track(
    meter: Meter, reference: Reference, scanned: Iterable[measure.Scanned], wanted: set[Window], outside: Surroundings
) -> Track:
    history = []
    for found in (found for found in scanned if found.window in wanted):
        observed = found.observed(reference.grid, outside)
        history.append((found.window, meter.measure(observed)))
        if reference.setup.comparisons:
            outside.profiles[found.window.start] = observed.profile.for_storage()
    track = Track.of(len(meter.series), history)
    # Only charted series are ever read back, and blanks compress to nothing.
    idle = np.array([one.family == "none" for one in meter.series])
    track.values[:, idle] = track.sizes[:, idle] = 0
    return track
