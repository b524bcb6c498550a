"""A window's mergeable summary. Its size does not grow with the rows."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import Self

import msgspec
import numpy as np

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import ColumnProfile
from driftloop.core.profiling.columns.categorical import UNSEEN_LEVELS_KEPT, commonest_levels
from driftloop.core.profiling.derived import POWER_SUMS
from driftloop.core.profiling.quantiles import EMPTY, QuantileSketch
from driftloop.core.profiling.schema import ProfileSchema

_UNSEEN_LEVELS_STORED = 10  # sentences name only the first few


class Profile(msgspec.Struct, frozen=True, rename={"sketches": "summaries", "derived_sums": "row_sums"}):
    """Every column's `ColumnProfile`, in dense arrays that a `ProfileSchema` lays out."""

    rows: Ints  # by segment
    counts: Ints  # by segment and bin
    present: Ints  # rows with a usable value; this and the next four are by segment and column
    missing: Ints
    nonfinite: Ints
    mean: Floats
    squares: Floats  # the sum of squared deviations from the mean
    invalid: Ints  # by column, as are the next two: values of the wrong type, which also count as missing
    sketches: list[QuantileSketch]
    unseen: list[dict[str, int]]
    buckets: dict[str, Ints]  # for scores and numeric predictions
    derived_sums: Floats  # for each of the schema's derived metrics, its power sums
    rare: list[dict[str, int]] = msgspec.field(default_factory=list)  # by column; empty in a profile stored without it

    @classmethod
    def empty(cls, schema: ProfileSchema) -> Self:
        """The profile of no rows."""
        segments, columns = len(schema.segments), len(schema.columns)
        bucketed = [column for column in schema.columns if len(column.buckets)]
        return cls(
            rows=np.zeros(segments, np.int64),
            counts=np.zeros((segments, schema.offsets[-1]), np.int64),
            present=np.zeros((segments, columns), np.int64),
            missing=np.zeros((segments, columns), np.int64),
            nonfinite=np.zeros((segments, columns), np.int64),
            mean=np.zeros((segments, columns)),
            squares=np.zeros((segments, columns)),
            invalid=np.zeros(columns, np.int64),
            sketches=[EMPTY] * columns,
            unseen=[{} for _ in range(columns)],
            buckets={column.name: np.zeros(len(column.buckets) - 1, np.int64) for column in bucketed},
            derived_sums=np.zeros((len(schema.derived_metrics), POWER_SUMS)),
            rare=[{} for _ in range(columns)],
        )

    @classmethod
    def of(cls, schema: ProfileSchema, chunk: Chunk, only: Container[str] | None = None) -> Self:
        """The profile of a chunk. Columns that are not in `only` are left empty."""
        profile = cls.empty(schema)
        segment_rows = schema.segment_rows(chunk)
        profile.rows[:] = [len(chunk), *map(len, segment_rows)]
        positions = [position for name, position in schema.index.items() if only is None or name in only]
        parts = chunk.map_columns(lambda position: schema.columns[position].profile(chunk, segment_rows), positions)
        profile.set_columns(schema, zip(positions, parts, strict=True))
        for index, metric in enumerate(schema.derived_metrics):
            profile.derived_sums[index] = metric.sums(chunk)
        return profile

    @classmethod
    def of_chunks(cls, schema: ProfileSchema, chunks: Iterable[Chunk], only: Container[str] | None = None) -> Self:
        """As `of`, for rows that come a chunk at a time."""
        profile = cls.empty(schema)
        for chunk in chunks:
            profile = profile.merge(cls.of(schema, chunk, only))
        return profile

    def column(self, schema: ProfileSchema, position: int) -> ColumnProfile:
        """One column's part, as views of the arrays."""
        return ColumnProfile(
            counts=self.counts[:, schema.bins(position)],
            missing=self.missing[:, position],
            nonfinite=self.nonfinite[:, position],
            mean=self.mean[:, position],
            squares=self.squares[:, position],
            invalid=int(self.invalid[position]),
            sketch=self.sketches[position],
            unseen=self.unseen[position],
            rare=self.rare[position] if self.rare else {},
            buckets=self.buckets.get(schema.columns[position].name),
        )

    def set_columns(self, schema: ProfileSchema, parts: Iterable[tuple[int, ColumnProfile]]) -> None:
        """Write columns' parts into the arrays, each at its position."""
        for position, counted in parts:
            part = schema.columns[position].concealed(counted)
            self.counts[:, schema.bins(position)] = part.counts
            self.missing[:, position] = part.missing
            self.nonfinite[:, position] = part.nonfinite
            self.mean[:, position] = part.mean
            self.squares[:, position] = part.squares
            self.invalid[position] = part.invalid
            self.sketches[position] = part.sketch
            self.unseen[position] = part.unseen
            self.rare[position] = part.rare
            if part.buckets is not None:
                self.buckets[schema.columns[position].name][:] = part.buckets
        self.present[:] = schema.sum_by_column(self.counts)

    @property
    def counted(self) -> Ints:
        """All the rows that were counted, by segment and column."""
        return self.present + self.missing + self.nonfinite

    def merge(self, other: Self) -> Self:
        """The profile of both sides' rows. Means and squares are pooled, as in parallel variance algorithms."""
        if not self.rows[0]:
            return other
        present = self.present + other.present
        other_share = ratio(other.present, present, 0)
        mean_gap = other.mean - self.mean
        with np.errstate(over="ignore", invalid="ignore"):
            squares = self.squares + other.squares + mean_gap * mean_gap * self.present * other_share
        return type(self)(
            rows=self.rows + other.rows,
            counts=self.counts + other.counts,
            present=present,
            missing=self.missing + other.missing,
            nonfinite=self.nonfinite + other.nonfinite,
            mean=self.mean + mean_gap * other_share,
            squares=squares,
            invalid=self.invalid + other.invalid,
            sketches=list(map(QuantileSketch.merge, self.sketches, other.sketches)),
            unseen=list(map(_merge_levels, self.unseen, other.unseen)),
            rare=list(map(_merge_levels, self.rare, other.rare)),
            buckets={name: counts + other.buckets[name] for name, counts in self.buckets.items()},
            derived_sums=self.derived_sums + other.derived_sums,
        )

    def for_storage(self) -> Self:
        """A smaller copy, with coarser sketches and fewer unseen and rare levels. Counts stay exact."""
        return msgspec.structs.replace(
            self,
            sketches=[sketch.coarse() for sketch in self.sketches],
            unseen=[commonest_levels(unseen, _UNSEEN_LEVELS_STORED) for unseen in self.unseen],
            rare=[commonest_levels(rare, _UNSEEN_LEVELS_STORED) for rare in self.rare],
        )


def _merge_levels(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    if not second:
        return first
    return commonest_levels(Counter(first) + Counter(second), UNSEEN_LEVELS_KEPT)
