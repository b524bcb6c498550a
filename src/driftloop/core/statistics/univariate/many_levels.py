"""Changes in a feature that has too many levels to chart each one's share."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import ratio
from driftloop.core.data.series import Note, Series
from driftloop.core.privacy.hashing import in_words
from driftloop.core.profiling.columns.base import ColumnProfile
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.changes.wording import share_change
from driftloop.core.statistics.level_tests import LevelRows, best_of, level_z, shift_z
from driftloop.core.statistics.univariate.shares import MAX_CHARTED_LEVELS, has_many_levels

_METRICS = ("level_shift", "level_surge", "level_drop")
_MIN_ROWS = 20  # on each side
# Every level without a chart of its own holds less than this. Larger ones are left out, or they would hide the rest.
_SMALL_SHARE = 1 / MAX_CHARTED_LEVELS


class ManyLevels(Statistic):
    """Detects a shift that is spread over many levels, and one small level that surges or vanishes.

    Formula: `level_shift` is Pearson's chi-squared of the window's and the reference's rows by level, as an effect
    size. In large samples it is Cohen's w = √(Σ (p - q)² / q). `level_surge` and `level_drop` are the largest rise and
    fall of a level that holds under a thirtieth of the reference's rows, each as z / √(n m / (n + m)), where z allows
    for the number of levels. In large samples that is close to Cohen's h = 2 |asin √p - asin √q|.

    >>> from driftloop.core.statistics.example import show
    >>> stores = [f"s{number}" for number in range(50)]
    >>> show("many_levels", reference={"store": stores * 100}, window={"store": stores[1:] * 100})
    store level_shift = 0.08
    store level_surge = 0
    store level_drop = 0.22 (the share of s0 in store fell from 2.0% to 0%)
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._columns = [
            (position, column)
            for position, column in self.schema.columns_of(CategoricalColumn)
            if has_many_levels(column)
        ]

    def series(self) -> Iterator[Series]:
        for _, column in self._columns:
            for metric in _METRICS:
                yield Series(
                    segment="",
                    column=column.name,
                    metric=metric,
                    family="share",
                    center=0.0,
                    center_efficiency=np.inf,  # each value's size already allows for the reference's own noise
                    sd=1.0,
                    side=1,
                )

    def measure(self, data: WindowData) -> Iterator[Block]:
        """A surge or a drop that is more than chance has a note that names its level."""
        for position, column in self._columns:
            keys = [("", column.name, metric) for metric in _METRICS]
            profile = data.profile.column(self.schema, position)
            names, rows = _level_rows(column, profile, int(self.reference.profile.present[0, position]))
            if data.in_reference:
                rows = _without_the_window(rows)
            if min(rows.window_total, rows.reference_total) < _MIN_ROWS:
                yield Block.undefined(keys, rows.window_total)
                continue
            yield Block.single(keys[0], *_shift(column, rows))
            z = np.where(rows.reference < _SMALL_SHARE * rows.reference_total, level_z(rows), 0)
            for key, direction in zip(keys[1:], (1, -1), strict=True):
                level = int(np.argmax(direction * z))
                corrected_z = best_of(direction * z[level], tries=len(column.levels) + len(profile.unseen))
                note = _note(column, names[level], rows, level) if corrected_z else None
                yield Block.single(key, corrected_z / np.sqrt(rows.size), rows.size, note=note)


def _level_rows(column: CategoricalColumn, profile: ColumnProfile, reference_total: int) -> tuple[list[str], LevelRows]:
    """The levels that have a bin, and then the rare and new ones that the profile names."""
    named = profile.rare | profile.unseen
    rows = LevelRows(
        window=np.append(profile.counts[0, : column.rare_bin], np.array(list(named.values()), np.int64)),
        reference=np.append(column.level_rows[: column.rare_bin], column.reference_rows_of(named)),
        window_total=int(profile.counts[0].sum()),
        reference_total=reference_total,
    )
    return [*column.levels[: column.rare_bin], *named], rows


def _without_the_window(rows: LevelRows) -> LevelRows:
    """A window of the reference is compared with the rest of it, as later windows are with rows not their own."""
    return rows._replace(
        reference=np.maximum(rows.reference - rows.window, 0),
        reference_total=rows.reference_total - rows.window_total,
    )


def _shift(column: CategoricalColumn, rows: LevelRows) -> tuple[float, float]:
    """The shift among the levels that had enough rows in the reference to be sure of a bin, and its sample size."""
    least_rows = int(column.level_rows[column.rare_bin :].max(initial=0)) + 1
    chosen = np.flatnonzero(rows.reference[: column.rare_bin] >= least_rows)
    tested = rows._replace(window=rows.window[chosen], reference=rows.reference[chosen])
    size = rows.size * tested.reference.sum() / rows.reference_total
    return float(ratio(shift_z(tested, least_rows), np.sqrt(size))), size


def _note(column: CategoricalColumn, name: str, rows: LevelRows, level: int) -> Note:
    before, after = ratio([rows.reference[level], rows.window[level]], [rows.reference_total, rows.window_total])
    return Note(f"the share of {in_words(name)} in {column.name} {share_change(before, after)}", [])
