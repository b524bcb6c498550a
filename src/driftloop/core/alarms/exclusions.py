"""Rows that say nothing about drift: those of a broken feed, a muted column or a public holiday."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.charted_series import ChartedSeries
from driftloop.core.data.arrays import Bools
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Window


class Exclusion(NamedTuple):
    """Some columns of the rows that were logged in a period."""

    rows: Window
    columns: frozenset[str] | None = None  # None for all of them
    segment: str = ""  # it covers this segment and, since they include it, the series over all rows


def configured_exclusions(settings: AlarmSettings, charted: ChartedSeries, rows: Window) -> Iterator[Exclusion]:
    """What the monitor's holidays and mutes leave out of the rows of that period."""
    if settings.holiday(rows) or settings.muted(rows):
        yield Exclusion(rows)
    for mute in settings.column_mutes(rows):
        columns = frozenset(filter(mute.names, charted.column_names))
        yield Exclusion(rows, columns, mute.segment)


def excluded_series(exclusions: Sequence[Exclusion], charted: ChartedSeries, periods: Sequence[Window]) -> Bools:
    """By period and charted series, whether any of the exclusions covers it."""
    excluded = np.zeros((len(periods), len(charted)), bool)
    for exclusion in exclusions:
        overlaps = [period.start < exclusion.rows.end and exclusion.rows.start < period.end for period in periods]
        if any(overlaps):
            excluded[overlaps] |= covered_series(exclusion, charted)
    return excluded


def covered_series(exclusion: Exclusion, charted: ChartedSeries) -> Bools:
    """The series that read the excluded columns. A detector of many columns reads them all."""
    if exclusion.columns is None:
        return np.ones(len(charted), bool)
    columns = list(exclusion.columns)
    covered = np.isin(charted.columns, columns) | np.isin(charted.partners, columns)
    if exclusion.segment:
        covered &= np.isin(np.strings.lower(charted.segments), ["", exclusion.segment.lower()])
    return covered | charted.spans_columns if columns else covered
