"""Fits a baseline: one pass over the reference to choose the grid, and one to count on it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from msgspec import structs

from driftloop.core import influence
from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricHistory
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.values import class_name
from driftloop.core.data.windows import Window
from driftloop.core.profiling.column_scan import ColumnScan, choose_schema, scan_columns
from driftloop.core.profiling.columns.base import Role
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.sample import SAMPLE_ROWS, Sample, sample_rows
from driftloop.core.profiling.schema import MAX_SEGMENTS, ProfileSchema
from driftloop.core.statistics import registry
from driftloop.core.statistics.statistic_set import StatisticSet, fit
from driftloop.core.tasks.target import Target
from driftloop.errors import InputError, NotReadyError, nearest
from driftloop.pipeline.baselines import watched_columns
from driftloop.pipeline.scanning import pushdown, scanner
from driftloop.pipeline.scanning.resources import PipelineResources
from driftloop.pipeline.scanning.streaming import rechunk
from driftloop.pipeline.sources import Sources
from driftloop.warehouse import checksums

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
    sources: Sources, period: Window | None, earliest: datetime | None, complete_until: datetime, live: bool = False
) -> Baseline:
    """`earliest` is where the stored windows end. `live` says that the period's outputs are not this model's."""
    monitor, calendar = sources.monitor, sources.monitor.calendar
    roles, target = watched_columns.roles(monitor, sources.log), watched_columns.target_of(monitor)
    if period and period.end > complete_until:
        raise NotReadyError(f"nothing is due: the reference period runs until {calendar.name(period.end)}")
    start = earliest or _first_window(sources, period)
    start = max(start, calendar.ceil(period.end)) if period else start
    windows = list(islice(calendar.cover(*period), MAX_REFERENCE_WINDOWS + 1)) if period else []
    if len(windows) > MAX_REFERENCE_WINDOWS:
        raise InputError(
            f"the reference has over {MAX_REFERENCE_WINDOWS:,} windows; shorten it, or lengthen the window"
        )
    kept_roles = {name: role for name, role in roles.items() if role == "feature" or not live}
    parts = [_from_log(sources, kept_roles, period) if period else _from_table(sources, roles)]
    parts += _first_outputs(sources, roles, parts[0], start, complete_until)
    surveyed = [_scan_columns(sources, part) for part in parts]
    found = [column for columns_, _, _ in surveyed for column in columns_]
    schema = structs.replace(
        choose_schema(found, monitor.bins), derived_metrics=watched_columns.derived_metrics(monitor, sources.log, found)
    )
    _check_outputs(schema, target)
    for column in (column for column in found if column.segment and len(column.levels.counts) > MAX_SEGMENTS):
        logger.warning(
            "%s has %d levels; only the largest %d are segments", column.name, len(column.levels.counts), MAX_SEGMENTS
        )

    typical, kept = surveyed[0][2] / max(len(windows), 1), None
    if period and len(parts) == 1:
        whole, kept = _profile_windows(sources, windows, schema, typical)
        whole = structs.replace(whole, sketches=[column.sketch for column in found])
    else:
        whole = reduce(Profile.merge, (_profile_part(sources, part, schema) for part in parts))
    reference, resources = (
        Reference(schema, whole, replace(monitor.measurement_settings, positive=target.positive)),
        PipelineResources(sources),
    )
    fitted = fit(
        [*registry.UNIVARIATE, *registry.DEFAULT, *reference.settings.checks],
        reference,
        Chunk(surveyed[0][1]),
        resources,
    )
    statistics = StatisticSet(reference, fitted)
    full = [window for window in windows if window == calendar.at(window.start)]
    full = full[-max(_TRACK_CELLS // len(statistics.series), 60) :]
    scanned = scanner.scan(sources, full, schema, None, typical) if kept is None else kept
    history = _history(
        statistics, reference, sources.progress(scanned, "Measuring the reference", len(full)), set(full), resources
    )
    if len(parts) > 1:
        history.values[
            :, [one.column in parts[1].roles or one.about in ("output", "bias") for one in statistics.series]
        ] = np.nan
    reach = max((one.lag + one.span for one in reference.settings.comparisons), default=timedelta(0))
    profiles = [
        (moment, profile) for moment, profile in resources.profiles.items() if moment >= start - reach - calendar.size
    ]
    weights = influence.estimate(reference, Chunk(surveyed[-1][1].slice(0, _INFLUENCE_ROWS)))
    return Baseline(
        start,
        period,
        reference,
        fitted,
        statistics.series,
        history,
        target,
        weights,
        profiles,
        typical,
        live or not period,
    )


def _first_window(sources: Sources, period: Window | None) -> datetime:
    calendar, start = sources.monitor.calendar, sources.monitor.start
    if start or period:
        return calendar.ceil(calendar.utc(start) if start else period.end)  # type: ignore[union-attr]
    if first := sources.log.edge():
        return calendar.at(first).start
    raise NotReadyError("nothing is due: the logs have no rows yet")


def _from_log(sources: Sources, roles: dict[str, Role], span: Window, also: Iterable[str] = ()) -> _Part:
    log, calendar = sources.log, sources.monitor.calendar
    untyped = [name for name in roles if (place := log.locate(name)) and place[0].is_untyped(place[1])]
    when = f"from {calendar.name(span.start)} to {calendar.name(span.end)}"
    absence = f"the logs have no rows {when}; check reference, source.timestamp and timezone"
    return _Part(roles, lambda: log.scan(span, [*roles, *also]), untyped, absence, span, also)


def _from_table(sources: Sources, roles: dict[str, Role]) -> _Part:
    table, monitor = sources.reference_table, sources.monitor
    held = {name: role for name, role in roles.items() if table.find(name)}
    for name in (*(monitor.features or ()), *monitor.segment_columns):
        if name not in held:
            raise InputError(f"the reference {table.title} has no column {name!r}. {nearest(name, table.names)}")
    if "feature" not in held.values():
        raise InputError(f"the reference {table.title} shares no feature with the logs; check its column names")
    untyped = [name for name in held if table.is_untyped(table.find(name) or "")]
    return _Part(held, lambda: table.read(list(held)), untyped, f"the reference {table.title} has no rows; fill it")


def _first_outputs(
    sources: Sources, roles: dict[str, Role], known: _Part, start: datetime, complete_until: datetime
) -> list[_Part]:
    """Where the reference has none of this model's outputs, as a training set has not, the first window's serve."""
    outputs: dict[str, Role] = {n: role for n, role in roles.items() if n not in known.roles and role != "feature"}
    calendar = sources.monitor.calendar
    if outputs and calendar.at(start).end > complete_until:
        raise NotReadyError(f"nothing is due: the first window runs until {calendar.name(calendar.at(start).end)}")
    return [_from_log(sources, outputs, calendar.at(start), also=known.roles)] if outputs else []


def _scan_columns(sources: Sources, part: _Part) -> tuple[list[ColumnScan], pa.Table, int]:
    """The columns, a sample of the rows, and how many there were."""
    log, size = sources.log, sample_rows(len(part.roles))
    if part.span and (table := pushdown.sampled(log, part.span, [*part.roles, *part.also], size)):
        table = Sample.of(table, size, [TIME, *part.roles]).rows
        found = watched_columns.column_scans(sources.monitor, part.roles, table, part.untyped)
        pushdown.fill_column_scans(log, part.span, found, Chunk(table), None)
        return found, table, checksums.rows(log, [part.span])[0]
    chunks = rechunk(part.read())
    first = next(chunks, None)
    if first is None:
        raise InputError(part.absence)
    found = watched_columns.column_scans(sources.monitor, part.roles, first.table, part.untyped)
    sample, rows = None, 0
    for chunk in chain([first], chunks):
        rows += scan_columns(found, [chunk])
        more = Sample.of(chunk.table, size, [TIME, *part.roles])
        sample = sample.merge(more) if sample else more
    assert sample is not None
    return found, sample.rows, rows


def _profile_part(sources: Sources, part: _Part, schema: ProfileSchema) -> Profile:
    if part.span and (table := pushdown.sampled(sources.log, part.span, list(part.roles), SAMPLE_ROWS)):
        return pushdown.profile(sources.log, part.span, schema, Chunk(table), only=part.roles)
    return reduce(Profile.merge, (Profile.of(schema, chunk, part.roles) for chunk in rechunk(part.read())))


def _check_outputs(schema: ProfileSchema, target: Target) -> None:
    for column in schema.columns:
        if column.role != "prediction" or not target.positive:
            continue
        classes = {class_name(level) for level in column.levels}
        if len(classes) > 1 and target.positive not in classes and not classes <= {"0", "1"}:
            shown = ", ".join(column.levels[:5])
            raise InputError(
                f"{column.name} holds {shown}, and never {target.positive!r}; set model.positive to the positive class"
            )


def _profile_windows(
    sources: Sources, windows: list[Window], schema: ProfileSchema, typical_rows: float
) -> tuple[Profile, list[scanner.WindowScan] | None]:
    """The whole reference's counts, and its windows' if they are small enough to keep; if not, they are read again."""
    whole, kept, size = Profile.empty(schema), list[scanner.WindowScan](), 0
    scanned = scanner.scan(sources, windows, schema, None, typical_rows)
    for found in sources.progress(scanned, "Reading the reference", len(windows)):
        if found.profile and found.sample:
            whole = whole.merge(structs.replace(found.profile, sketches=whole.sketches))
            found = replace(found, profile=found.profile.for_storage())
            size += found.sample.rows.nbytes + whole.counts.nbytes + 5_000 * len(schema.columns)
        kept = [*kept, found] if size < _KEPT_BYTES else []
    return whole, kept if size < _KEPT_BYTES else None


def _history(
    statistics: StatisticSet,
    reference: Reference,
    scanned: Iterable[scanner.WindowScan],
    wanted: set[Window],
    resources: PipelineResources,
) -> MetricHistory:
    measured = []
    for found in (found for found in scanned if found.window in wanted):
        observed = found.observed(reference.schema, resources)
        measured.append((found.window, statistics.measure(observed)))
        if reference.settings.comparisons:
            resources.profiles[found.window.start] = observed.profile.for_storage()
    history = MetricHistory.of(len(statistics.series), measured)
    # Only charted series are ever read back, and blanks compress to nothing.
    idle = np.array([one.family == "none" for one in statistics.series])
    history.values[:, idle] = history.sizes[:, idle] = 0
    return history
