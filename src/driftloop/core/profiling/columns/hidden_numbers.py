"""What is kept of a numeric column whose values are personal: its counts by bin, and none of its numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.values import PLACEHOLDER_NUMBERS
from driftloop.core.privacy.hashing import salted_hashes
from driftloop.core.privacy.personal_columns import numbers_are_personal
from driftloop.core.profiling.columns.base import ColumnRecord
from driftloop.core.profiling.columns.numeric_bins import OVERFLOW_BINS
from driftloop.core.profiling.quantiles import QuantileSketch

UNAVAILABLE_REASON = "the column's values are hidden"
# The metrics that need the numbers themselves, against the reference or an earlier period.
NEEDS_NUMBERS = re.compile(r"(mean|std|median|iqr|ks|wasserstein)(_change_pct)?(_vs_.*)?")

_STEPS_IN_BIN = 64  # an edge moves by a step or two, so a stored reference's counts still hold
_OFF_THE_GRID = 0.618033988749895  # of a step, so that no edge is a round number, which an id might be
_CODE_BITS = 32  # as a level's code


def hide_numbers(record: ColumnRecord, sketch: QuantileSketch, salt: str, hide_all: bool = False) -> ColumnRecord:
    """The record, which is hidden if it is of an identifier or a personal feature. `sketch` is the reference's."""
    if record.hidden:
        return record
    if record.role == "identifier":  # only its missing rate is watched, so it needs no edges
        return replace(record, edges=np.zeros_like(record.edges), salt=salt, hidden=True)
    is_personal = hide_all or numbers_are_personal(record.name, sketch.values[sketch.exact], len(sketch.values))
    if is_personal and record.role == "feature":
        return replace(record, edges=_blurred(record.edges), salt=salt, hidden=True)
    return replace(record, salt=salt)


def _blurred(edges: Floats) -> Floats:
    """Edges are values of rows, so each moves a little, away from the rows that have its value."""
    gaps = np.diff(edges)
    is_just_below = np.append(edges[1:] <= np.nextafter(edges[:-1], np.inf), False)
    gaps[is_just_below[:-1]] = np.inf
    is_just_below[:OVERFLOW_BINS] = True
    nearest_gap = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    with np.errstate(all="ignore"):
        step = np.exp2(np.floor(np.log2(nearest_gap / _STEPS_IN_BIN)))
        lower, higher = np.floor(edges / step) - _OFF_THE_GRID, np.ceil(edges / step) + _OFF_THE_GRID
        moved = np.where(is_just_below, lower, higher) * step
    return np.maximum.accumulate(np.where(np.isfinite(moved), moved, edges))


def without_numbers(sketch: QuantileSketch) -> QuantileSketch:
    """A sketch that says only how many rows have the commonest value, at 0, and how many have another, at 1."""
    if not sketch.count:
        return sketch
    repeats = sketch.mode()[1]
    weights = np.array([repeats, sketch.count - repeats])
    return QuantileSketch(np.array([0.0, 1.0])[weights > 0], weights[weights > 0], np.array([True, False])[weights > 0])


def number_codes(numbers: Floats | Sequence[float], salt: str) -> Floats:
    """What stands for each number in a form: a salted hash, unless it is NaN or a placeholder such as -1."""
    plain = np.asarray(numbers, float)
    codes = salted_hashes(map(repr, plain.tolist()), salt) >> np.uint64(_CODE_BITS)
    return np.where(np.isnan(plain) | np.isin(plain, PLACEHOLDER_NUMBERS), plain, codes)


def hidden_slice_names(column: str, count: int) -> list[str]:
    """For the slices of a column, lowest first, in place of names that give their bounds."""
    return [f"{column}=(range {number})" for number in range(1, count + 1)]
