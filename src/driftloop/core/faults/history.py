"""For each column, the forms of the latest windows in which it had no fault."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.arrays import Array, Bools, Floats, Ints
from driftloop.core.data.windows import DAY, Calendar, Window, from_micros, micros
from driftloop.core.faults.state import POOLED, HistoryState
from driftloop.core.profiling.form import ColumnForms, WindowForm, shared_positions
from driftloop.core.statistics.forms.reader import OUTPUT_ROLES

_REMEMBERED_WINDOWS = 56  # eight weeks of days: enough to have met a column's odd days
_REMEMBERED_SHORT_WINDOWS = 168  # a week of hours
_WINDOWS_TO_SPARE_ONE = 20  # with this many, the most extreme is ignored, since it may have been a fault itself
_OFTEN_WINDOWS = 10
_UNUSED = -1


def remembered_windows(calendar: Calendar) -> int:
    return _REMEMBERED_WINDOWS if calendar.size >= DAY else _REMEMBERED_SHORT_WINDOWS


def usual_high(values: Array) -> Floats:
    """The highest that is usual along the second axis, which is the window. NaN where there are no values."""
    counts = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    return _at_rank(values, counts - 1 - (counts >= _WINDOWS_TO_SPARE_ONE))


def usual_low(values: Array) -> Floats:
    return -usual_high(-values)


def often_reached(values: Array) -> Floats:
    """As `usual_high`, but what one window in ten reaches, and never only the highest."""
    counts = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    return _at_rank(values, counts - 2 - counts // _OFTEN_WINDOWS)


def _at_rank(values: Array, ranks: Ints) -> Floats:
    return np.take_along_axis(np.sort(values, axis=1), np.maximum(ranks, 0), axis=1)[:, 0].astype(float)


class History:
    """A ring buffer of forms for each column. A column's buffer stands still while it has a fault.

    So a fault is never learnt, however long it lasts. `forms` has the axes column and window, and then a form's own.
    """

    def __init__(self, baseline: Baseline, calendar: Calendar) -> None:
        schema = baseline.reference.schema
        self._baseline = baseline
        self._names, self._segments = list(schema.index), schema.segments
        self._is_output = np.array([column.role in OUTPUT_ROLES for column in schema.columns], bool)
        self._size = remembered_windows(calendar)
        blank = ColumnForms.unknown(len(self._names), len(self._segments))
        self.forms = ColumnForms(*(np.repeat(array[:, None], self._size, axis=1) for array in blank.arrays()))
        self.starts = np.full((len(self._names), self._size), _UNUSED)  # of each place's window, in microseconds
        self.ranges = blank.extremes  # the lowest and highest values of the reference and of every learnt window
        self.version = ""
        self._added = np.zeros(len(self._names), np.int64)
        self._by_start: dict[int, WindowForm] = {}
        self._reference_forms = [form for form in baseline.forms if form.rows] or [self._pooled_form()]

    def _pooled_form(self) -> WindowForm:
        return self._baseline.form_reader.read_profile(Window(POOLED, POOLED), self._baseline.reference.profile)

    @property
    def window_counts(self) -> Ints:
        """How many windows each column remembers."""
        return np.minimum(self._added, self._size)

    @property
    def spares_one(self) -> Bools:
        """Which columns remember enough windows that one odd window does not change what is usual."""
        return self.window_counts >= _WINDOWS_TO_SPARE_ONE

    @property
    def windows(self) -> list[WindowForm]:
        """The latest windows that any column remembers, oldest first."""
        return [self._by_start[start] for start in sorted(self._by_start)[-self._size :]]

    def latest(self, field: Array, count: int) -> Array:
        """The latest windows of one of the arrays of `forms`, newest first."""
        places = (self._added[:, None] - 1 - np.arange(count)) % self._size
        return np.asarray(field[np.arange(len(places))[:, None], places])

    def latest_place(self, position: int) -> int:
        """Where a column's latest window stands in the arrays of `forms`."""
        return int(self._added[position] - 1) % self._size

    def previous(self, position: int) -> WindowForm | None:
        """The latest window that a column remembers."""
        return self._by_start.get(int(self.starts[position].max()))

    def add(self, form: WindowForm, is_sound: Bools) -> None:
        """Learn a window's form, but only in the columns that had no fault."""
        if form.version != self.version:
            self._clear(self._is_output)
            self.ranges[self._is_output] = np.nan
            self.version = form.version
        self._write(form, is_sound)
        self._widen_ranges(form.columns.extremes, is_sound)
        self._drop_unused_forms()

    @property
    def state(self) -> HistoryState:
        starts = self._starts_in_use()
        columns, places = np.nonzero(self.starts != _UNUSED)
        remembered = np.zeros((len(self._names), len(starts)), bool)
        remembered[columns, np.searchsorted(starts, self.starts[columns, places])] = True
        return HistoryState(
            baseline_start=self._baseline.start,
            names=self._names,
            starts=[from_micros(start) for start in starts.tolist()],
            remembered=np.packbits(remembered, axis=1),
            ranges=self.ranges.copy(),
            version=self.version,
        )

    def restore(self, state: HistoryState, stored: Iterable[WindowForm]) -> None:
        """Rebuild the buffers. On a new baseline, they hold its reference's windows and the features' latest ones."""
        ours, theirs = shared_positions(self._names, state.names)
        remembered = np.zeros((len(self._names), len(state.starts)), bool)
        remembered[ours] = np.unpackbits(state.remembered, axis=1, count=len(state.starts))[theirs]
        self.ranges[:] = np.nan
        self.ranges[ours] = state.ranges[theirs]
        self.version = state.version
        columns_by_start = dict(zip(state.starts, remembered.T, strict=True))
        if state.baseline_start != self._baseline.start:
            self._start_from_reference(columns_by_start)

        forms = {form.window.start: form for form in (*stored, *self._reference_forms)}
        self._clear(np.ones(len(self._names), bool))
        for start in sorted(columns_by_start.keys() & forms.keys()):
            self._write(forms[start].aligned(self._names, self._segments), columns_by_start[start])
        self._drop_unused_forms()

    def _start_from_reference(self, columns_by_start: dict[datetime, Bools]) -> None:
        """Add its windows, and take out what an earlier baseline knew of outputs, or of columns of another kind."""
        reference_ranges = self._reference_ranges()
        is_carried = ~self._is_output & (np.isnan(self.ranges[:, 0]) == np.isnan(reference_ranges[:, 0]))
        for columns in columns_by_start.values():
            columns &= is_carried
        self.ranges[~is_carried] = np.nan
        is_in_reference = ~(self._is_output & self._baseline.live)
        columns_by_start.update((form.window.start, is_in_reference) for form in self._reference_forms)
        self._widen_ranges(reference_ranges, is_in_reference)
        self.version = self._reference_forms[-1].version

    def _reference_ranges(self) -> Floats:
        sketches = self._baseline.reference.profile.sketches
        return np.array([sketch.values[[0, -1]] if len(sketch.values) else (np.nan, np.nan) for sketch in sketches])

    def _widen_ranges(self, extremes: Floats, columns: Bools) -> None:
        self.ranges[columns, 0] = np.fmin(self.ranges[columns, 0], extremes[columns, 0])
        self.ranges[columns, 1] = np.fmax(self.ranges[columns, 1], extremes[columns, 1])

    def _write(self, form: WindowForm, columns: Bools) -> None:
        places = self._added[columns] % self._size
        for buffer, values in zip(self.forms.arrays(), form.columns.arrays(), strict=True):
            buffer[columns, places] = values[columns]
        start = micros(form.window.start)
        self.starts[columns, places] = start
        self._added[columns] += 1
        self._by_start[start] = form

    def _clear(self, columns: Bools) -> None:
        for buffer in self.forms.arrays():
            buffer[columns] = np.nan
        self.starts[columns], self._added[columns] = _UNUSED, 0

    def _drop_unused_forms(self) -> None:
        self._by_start = {start: self._by_start[start] for start in self._starts_in_use().tolist()}

    def _starts_in_use(self) -> Ints:
        return np.unique(self.starts[self.starts != _UNUSED])
