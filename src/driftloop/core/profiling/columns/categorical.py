"""Columns of levels: text, booleans and codes."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa

from driftloop.core.data import values as arrow_values
from driftloop.core.data.arrays import Array, Bools, Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.privacy.hashing import in_words, is_hashed
from driftloop.core.profiling.columns.base import (
    Column,
    ColumnProfile,
    ColumnRecord,
    ColumnScan,
    Histogram,
    InspectedRows,
    Role,
    Slices,
)
from driftloop.core.profiling.columns.level_names import MISSING_RANK, UNKNOWN_RANK, LevelNames, hide_levels
from driftloop.core.profiling.columns.running_ids import is_running_text

MAX_LEVELS = 1_000  # with a bin of their own, which bounds a profile's size; rarer levels share one
UNSEEN_LEVELS_KEPT = 1_000  # by name, while a window's chunks are merged
_RARE_LEVELS_KEPT = 20  # by name, of each chunk: enough to catch one that surges

_INSPECTED_ROWS = 20_000  # enough to see whether values repeat
_MIN_IDENTIFIER_ROWS = 50  # in fewer, any column of many levels has no repeats
_DISTINCT_SHARE_OF_IDENTIFIER = 0.95
# How many of the commonest levels each use tells apart. Rarer ones have too few rows to repay their cost.
_TREE_LEVELS = 60
_ENCODED_LEVELS = 8
_SLICED_LEVELS = 20
_DRAWN_LEVELS = 10
_PRIOR_ROWS = 20  # pulls a rare level's mean label towards the overall mean


class CategoricalColumn(Column):
    """A bin for each common level, then one for the reference's rare levels, then one for levels that it lacked."""

    holds = "text"

    def __init__(self, record: ColumnRecord) -> None:
        super().__init__(record)
        self.levels = record.levels  # the names of the reference's, commonest first
        self.names = LevelNames(record)
        self.level_rows = record.level_rows  # empty if the baseline did not store them
        self.all_known = record.all_known  # false where the reference had too many to keep them all
        self.rare_bin = min(len(self.levels), MAX_LEVELS)
        self.unseen_bin = self.rare_bin + 1

    @classmethod
    def accepts(cls, values: pa.ChunkedArray, untyped: bool) -> bool:
        """Any value can be counted as a level."""
        return True

    @classmethod
    def looks_like_identifier(cls, name: str, rows: InspectedRows) -> bool:
        """Text that is a date, that nearly never repeats, or that never comes back after a few rows."""
        values = rows.chunk.table[name].slice(0, _INSPECTED_ROWS).drop_null()
        if not arrow_values.is_text(values.type) or not len(values):
            return False
        if arrow_values.is_time(values):
            return True
        is_distinct = len(values.unique()) > _DISTINCT_SHARE_OF_IDENTIFIER * len(values)
        return (is_distinct and len(values) >= _MIN_IDENTIFIER_ROWS) or is_running_text(name, rows)

    @classmethod
    def start_scan(cls, name: str, role: Role, is_segment: bool = False) -> ColumnScan:
        return CategoricalScan(name, role, is_segment)

    @property
    def width(self) -> int:
        return self.unseen_bin + 1

    @property
    def unknown_bin(self) -> int:
        """Where a level goes that is not in `levels`: it can be called unseen only if they are complete."""
        return self.unseen_bin if self.all_known else self.rare_bin

    @property
    def unseen_chance(self) -> float:
        """The chance that one more row like the reference's has a level that the reference lacks.

        This is the Good-Turing estimate: the share of the reference's rows that have a level to themselves.
        """
        return float(ratio(np.count_nonzero(self.level_rows == 1), self.level_rows.sum(), 0))

    def reference_rows_of(self, levels: Collection[str | None]) -> Ints:
        """How many of the reference's rows have each of these levels."""
        ranks = self.names.ranks_of(list(levels))
        rows = np.zeros(len(ranks), np.int64)
        rows[ranks >= 0] = self.level_rows[ranks[ranks >= 0]]
        return rows

    def level_ranks(self, chunk: Chunk) -> Ints:
        """The place of each of the chunk's levels among the reference's."""
        return chunk.cached(("ranks", self), lambda: self.names.ranks_of(chunk.levels(self.name)[1]))

    def _level_bins(self, chunk: Chunk) -> Ints:
        ranks = self.level_ranks(chunk)
        bins = np.minimum(ranks, MAX_LEVELS)
        bins[ranks == UNKNOWN_RANK] = self.unknown_bin
        bins[ranks == MISSING_RANK] = self.width
        return bins

    def _bin_rows(self, chunk: Chunk) -> Ints:
        return self._level_bins(chunk)[chunk.levels(self.name)[0]]

    def profile(self, chunk: Chunk, segment_rows: Sequence[Ints]) -> ColumnProfile:
        """Rows are counted by level and levels by bin, so only distinct values are looked up."""
        codes, levels = chunk.levels(self.name)
        bins = self._level_bins(chunk)
        profile = ColumnProfile.empty(1 + len(segment_rows), self.width)
        selections: list[slice | Ints] = [slice(None), *segment_rows]
        for segment, rows in enumerate(selections):
            weights = None if chunk.weights is None else chunk.weights[rows]
            level_counts = np.bincount(codes[rows], weights, len(levels))
            bin_counts = np.bincount(bins, level_counts, self.width + 1)
            profile.counts[segment], profile.missing[segment] = bin_counts[:-1], bin_counts[-1]
            if segment == 0:
                profile.unseen = self._by_name(levels, level_counts * (bins == self.unseen_bin), UNSEEN_LEVELS_KEPT)
            if segment == 0 and self.can_drift:
                profile.rare = self._by_name(levels, level_counts * (bins == self.rare_bin), _RARE_LEVELS_KEPT)
        return profile

    def _by_name(self, levels: list[str | None], rows: Array, most: int) -> dict[str, int]:
        """The rows of the commonest of a chunk's levels."""
        codes = np.flatnonzero(rows)
        if not len(codes):
            return {}
        counts: Counter[str] = Counter()
        for code in codes[np.argsort(-rows[codes], kind="stable")[:most]].tolist():
            counts[str(levels[code])] += int(rows[code])
        commonest = commonest_levels(counts, most)
        return dict(zip(self.names.of(list(commonest), rows), commonest.values(), strict=True))

    def as_number(self, chunk: Chunk, scores: Floats) -> Bools:
        """Whether the row has the commonest level."""
        return np.asarray(self.bin_rows(chunk) == 0)

    def tree_input(self, chunk: Chunk) -> Ints:
        """The level's rank by frequency."""
        return np.minimum(self.bin_rows(chunk), _TREE_LEVELS)

    @property
    def encoded_width(self) -> int:
        return min(len(self.levels), _ENCODED_LEVELS)

    def encode(self, chunk: Chunk, scores: Floats) -> Bools:
        """An indicator for each of the commonest levels."""
        return np.asarray(self.bin_rows(chunk) == np.arange(self.encoded_width)[:, None])

    def describe_split(self, dimension: int, threshold: float, above: bool, scores: Floats) -> str:
        return f"{self.name} is {'' if above else 'not '}{self.levels[dimension]}"

    def group_bins(self, scores: Floats, most: int) -> Ints:
        """The commonest levels, and then all the rest."""
        return np.minimum(np.arange(self.width), most - 1)

    def describe_group(self, scores: Floats, most: int, group: int) -> str:
        named = min(most - 1, len(self.levels))
        return self.levels[group] if group < named else f"none of its {named} usual levels"

    def slices(self, scores: Floats, width: int) -> Slices:
        """The commonest levels, unless there is only one."""
        levels = self.levels[:_SLICED_LEVELS] if len(self.levels) > 1 else []
        return Slices([f"{self.name}={level}" for level in levels], np.minimum(np.arange(width), len(levels)))

    def relation_scores(self, scores: Floats, bins: Ints, width: int, labels: Floats) -> Floats:
        """Levels have no order, so each gets its mean label, smoothed and standardised (target encoding)."""
        deviations = np.nan_to_num(labels - np.nanmean(labels))
        means = ratio(np.bincount(bins, deviations, width), np.bincount(bins, minlength=width) + _PRIOR_ROWS)
        return ratio(means, means[bins].std(), 0)

    def commonest_count(self, profile: ColumnProfile) -> int:
        """The rare levels count as one, and so do the unseen."""
        return int(profile.counts[0].max())

    def commonest_value(self, profile: ColumnProfile) -> str:
        counts = profile.counts[0]
        if profile.unseen and counts[self.unseen_bin] == counts.max():
            return in_words(next(iter(profile.unseen)))
        return self.levels[int(counts[: self.rare_bin].argmax())]

    def histogram(self, profiles: Sequence[ColumnProfile], format_number: Callable[[float], str]) -> Histogram:
        """The commonest levels, the rest of the reference's, and new ones. An identifier's values are not shown."""
        shown = [] if self.role == "identifier" else self.levels[:_DRAWN_LEVELS]
        counts: list[Array] = []
        for profile in profiles:
            bins = profile.counts[0]
            rare = bins[len(shown) : self.unseen_bin].sum()
            counts.append(np.append(bins[: len(shown)], [rare, bins[self.unseen_bin]]))
        return Histogram([*shown, "(rare)", "(new)"], counts)


class CategoricalScan(ColumnScan):
    """Counts the reference's levels."""

    kind = CategoricalColumn

    def add(self, chunk: Chunk) -> None:
        self.levels.add(chunk, self.name)

    def fit(self, bins: int) -> CategoricalColumn:
        """Every level has a bin of its own, up to `MAX_LEVELS`, whatever `bins` is.

        An identifier's values never come back, so none is kept.
        """
        levels = [] if self.role == "identifier" else self.levels.commonest_first()
        level_rows = np.sort(np.fromiter(self.levels.counts.values(), np.int64))[::-1].copy()
        record = ColumnRecord(
            self.name,
            self.role,
            numeric=False,
            edges=np.empty(0),
            coarse=np.arange(min(len(levels), MAX_LEVELS) + 2),
            levels=levels,
            all_known=self.levels.complete,
            level_rows=level_rows,
            calendar=self.calendar,
        )
        return CategoricalColumn(hide_levels(record, self.salt, self.hidden))


def commonest_levels(counts: dict[str, int], most: int) -> dict[str, int]:
    """At most that many, commonest first. Hashed names that tie keep their order, which no salt then changes."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], "" if is_hashed(item[0]) else item[0]))[:most])
