"""A window's mergeable summary. Its size does not grow with the rows."""

from collections import Counter
from collections.abc import Container
from typing import Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk, Sorted
from driftloop.core.profiling.quantiles import EMPTY, QuantileSketch
from driftloop.core.profiling.schema import Column, ProfileSchema

_UNSEEN_KEPT = 1_000
_UNSEEN_STORED = 10


class Profile(msgspec.Struct, frozen=True, rename={"sketches": "summaries", "derived_sums": "row_sums"}):
    rows: Ints  # by segment
    counts: Ints  # by segment and bin
    present: Ints  # rows with a usable value; this and the next four are by segment and column
    missing: Ints
    nonfinite: Ints
    mean: Floats
    squares: Floats  # the sum of squared deviations from the mean
    invalid: Ints  # by column: values of the wrong type, which also count as missing
    sketches: list[QuantileSketch]
    unseen: list[dict[str, int]]
    buckets: dict[str, Ints]  # for scores and numeric predictions
    derived_sums: Floats  # for each of the grid's row means

    @classmethod
    def empty(cls, schema: ProfileSchema) -> Self:
        segments, columns = len(schema.segments), len(schema.columns)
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
            buckets={c.name: np.zeros(len(c.buckets) - 1, np.int64) for c in schema.columns if len(c.buckets)},
            derived_sums=np.zeros((len(schema.derived_metrics), 4)),
        )

    @classmethod
    def of(cls, schema: ProfileSchema, chunk: Chunk, only: Container[str] | None = None) -> Self:
        profile = cls.empty(schema)
        members = schema.members(chunk)
        profile.rows[:] = [len(chunk), *map(len, members)]

        def count(position: int) -> None:
            column = schema.columns[position]
            fill = profile._fill_numeric if column.numeric else profile.fill_categorical
            fill(column, position, schema.bins(position), chunk, members)

        chunk.each(count, [p for p, column in enumerate(schema.columns) if only is None or column.name in only])
        for sums, one in zip(profile.derived_sums, schema.derived_metrics, strict=True):
            sums[:] = one.of(chunk)
        profile.present[:] = schema.total(profile.counts)
        return profile

    def _fill_numeric(self, column: Column, position: int, bins: slice, chunk: Chunk, members: list[Ints]) -> None:
        numbers, invalid = chunk.numbers(column.name)
        whole = chunk.sorted(column.name)
        self.invalid[position] = 0 if invalid is None else invalid.sum()
        self.sketches[position] = chunk.sketch(column.name)
        if len(column.buckets):
            below = whole.finite.searchsorted(column.buckets[1:-1])
            self.buckets[column.name][:] = np.diff(below, prepend=0, append=len(whole.finite))
        upto = np.zeros(column.width + 1, np.int64)
        for segment, (finite, missing, nonfinite) in enumerate([whole, *(Sorted.of(numbers[m]) for m in members)]):
            self.missing[segment, position], self.nonfinite[segment, position] = missing, nonfinite
            if not len(finite):
                continue
            upto[1:-1], upto[-1] = finite.searchsorted(column.edges, "right"), len(finite)
            self.counts[segment, bins] = upto[1:] - upto[:-1]
            # Measured from the median, the sums keep their digits when the mean is far from zero.
            median = finite[len(finite) // 2]
            with np.errstate(over="ignore", invalid="ignore"):
                offsets = finite - median
                lean = offsets.sum() / len(finite)
                self.mean[segment, position] = median + lean
                self.squares[segment, position] = np.einsum("i,i", offsets, offsets) - len(finite) * lean * lean

    def fill_categorical(self, column: Column, position: int, bins: slice, chunk: Chunk, members: list[Ints]) -> None:
        codes, names = chunk.levels(column.name)
        bin_of = column.bins_of(names)
        segments: list[slice | Ints] = [slice(None), *members]
        for segment, rows in enumerate(segments):
            by_name = np.bincount(codes[rows], None if chunk.weights is None else chunk.weights[rows], len(names))
            counts = np.bincount(bin_of, by_name, column.width + 1)
            self.counts[segment, bins], self.missing[segment, position] = counts[:-1], counts[-1]
            if segment == 0 and counts[-2]:
                unseen: Counter[str] = Counter()
                for index in np.flatnonzero((bin_of == column.width - 1) & (by_name > 0)):
                    unseen[str(names[index])] += int(by_name[index])
                self.unseen[position] = _commonest(unseen, _UNSEEN_KEPT)

    @property
    def seen(self) -> Ints:
        return self.present + self.missing + self.nonfinite

    def merge(self, other: Self) -> Self:
        if not self.rows[0]:
            return other
        mine, theirs = self.present, other.present
        weight, step = ratio(theirs, mine + theirs, 0), other.mean - self.mean
        with np.errstate(over="ignore", invalid="ignore"):
            squares = self.squares + other.squares + step * step * mine * weight
        return type(self)(
            rows=self.rows + other.rows,
            counts=self.counts + other.counts,
            present=mine + theirs,
            missing=self.missing + other.missing,
            nonfinite=self.nonfinite + other.nonfinite,
            mean=self.mean + step * weight,
            squares=squares,
            invalid=self.invalid + other.invalid,
            sketches=[a.merge(b) for a, b in zip(self.sketches, other.sketches, strict=True)],
            unseen=[
                _commonest(Counter(a) + Counter(b), _UNSEEN_KEPT) if b else a
                for a, b in zip(self.unseen, other.unseen, strict=True)
            ],
            buckets={name: counts + other.buckets[name] for name, counts in self.buckets.items()},
            derived_sums=self.derived_sums + other.derived_sums,
        )

    def for_storage(self) -> Self:
        return structs.replace(
            self,
            sketches=[sketch.coarse() for sketch in self.sketches],
            unseen=[_commonest(unseen, _UNSEEN_STORED) for unseen in self.unseen],
        )


def _commonest(counts: dict[str, int], most: int) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most])
