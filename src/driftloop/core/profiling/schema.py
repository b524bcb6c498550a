"""The columns, bins and segments that a baseline freezes, so that every window is measured the same way."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self, TypeVar

import msgspec
import numpy as np

from driftloop.core.data.arrays import Array, Bools, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import Column, ColumnRecord, ColumnScan
from driftloop.core.profiling.columns.level_names import LevelNames
from driftloop.core.profiling.columns.registry import load_column
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.errors import InputError

MAX_COLUMNS = 5_000
MAX_SEGMENTS = 50  # for each segment column; the smallest are left out

Kind = TypeVar("Kind", bound=Column)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}; select fewer")


def scan_chunk(scans: Sequence[ColumnScan], chunk: Chunk) -> None:
    """Show a chunk of the reference to each column's scan."""
    chunk.map_columns(lambda scan: scan.add(chunk), scans)


class ProfileSchema(
    msgspec.Struct, frozen=True, dict=True, rename={"records": "columns", "derived_metrics": "row_means"}
):
    """The layout of a profile's dense arrays.

    They have a row for each segment, with all rows first. Arrays by bin lay every column's bins end to end, so that
    a statistic covers all columns and segments in a few NumPy calls.
    """

    records: list[ColumnRecord]
    segment_levels: dict[str, list[str]]  # for each segment column, the levels that are segments
    derived_metrics: list[DerivedMetric] = msgspec.field(default_factory=list)
    # The segment columns that have hidden levels, where they are not among `records`.
    segment_records: list[ColumnRecord] = msgspec.field(default_factory=list)
    forgotten: list[str] = msgspec.field(default_factory=list)  # columns that every later baseline must hide too

    @classmethod
    def fit(cls, scans: Sequence[ColumnScan], bins: int, derived_metrics: Iterable[DerivedMetric] = ()) -> Self:
        """From scans that have seen the whole reference."""
        records = [scan.fit(bins).record for scan in scans]
        segment_levels = {
            scan.name: _segment_levels(scan, record)
            for scan, record in zip(scans, records, strict=True)
            if scan.is_segment and scan.levels.counts
        }
        return cls(records, segment_levels, list(derived_metrics))

    def of_label(self, scan: ColumnScan, bins: int) -> Self:
        """The schema of the label alone, with this one's segments and salt."""
        scan.salt = self.salt
        hiding = [record for record in self.records if record.name in self.segment_levels and len(record.hashes)]
        return type(self)([scan.fit(bins).record], self.segment_levels, segment_records=hiding)

    @property
    def salt(self) -> str:
        return self.records[0].salt

    @cached_property
    def columns(self) -> list[Column]:
        return [load_column(record) for record in self.records]

    @cached_property
    def index(self) -> dict[str, int]:
        """Each column's position."""
        return {record.name: position for position, record in enumerate(self.records)}

    def columns_of(self, kind: type[Kind]) -> Iterator[tuple[int, Kind]]:
        """The columns of one kind, each with its position."""
        for position, column in enumerate(self.columns):
            if isinstance(column, kind):
                yield position, column

    def mask(self, kind: type[Column]) -> Bools:
        """Which columns are of that kind."""
        if kind not in self._masks:
            self._masks[kind] = np.array([isinstance(column, kind) for column in self.columns], bool)
        return self._masks[kind]

    @cached_property
    def _masks(self) -> dict[type[Column], Bools]:
        return {}

    @property
    def input_columns(self) -> list[str]:
        """Every column of the log that a profile reads."""
        derived_inputs = [name for metric in self.derived_metrics for name in metric.inputs]
        return list(dict.fromkeys([*self.index, *derived_inputs]))

    @cached_property
    def segments(self) -> list[str]:
        """The segments' names. The first, which is empty, is all rows."""
        return ["", *self.segments_of(self.segment_levels)]

    def segments_of(self, columns: Iterable[str]) -> list[str]:
        """The names of these columns' segments, as `plan=free`."""
        return [f"{name}={level}" for name in columns for level in self.segment_levels.get(name, ())]

    def segment_rows(self, chunk: Chunk) -> list[Ints]:
        """The chunk's rows in each segment after the first."""
        members = []
        for name, segment_levels in self.segment_levels.items():
            codes, levels = chunk.levels(name)
            if name in self._hidden_segments:
                levels = self._hidden_segments[name].known_names(levels)
            segment_of_level = {level: segment for segment, level in enumerate(segment_levels)}
            segment_of_row = np.array([segment_of_level.get(level or "", -1) for level in levels], np.int16)[codes]
            order = np.argsort(segment_of_row, kind="stable")
            starts = np.searchsorted(segment_of_row[order], np.arange(len(segment_levels)))
            _in_no_segment, *in_segments = np.split(order, starts)
            members += in_segments
        return members

    @cached_property
    def _hidden_segments(self) -> dict[str, LevelNames]:
        records = [record for record in (*self.records, *self.segment_records) if record.name in self.segment_levels]
        return {record.name: LevelNames(record) for record in records if len(record.hashes)}

    @cached_property
    def offsets(self) -> Ints:
        """Each column's first bin, and then the number of bins."""
        return np.cumsum([0, *(column.width for column in self.columns)])

    @cached_property
    def column_of_bin(self) -> Ints:
        """The position of each bin's column."""
        return np.repeat(np.arange(len(self.records)), np.diff(self.offsets))

    def bins(self, position: int) -> slice:
        """Where one column's bins lie."""
        return slice(self.offsets[position], self.offsets[position + 1])

    def sum_by_column(self, by_bin: Array) -> Array:
        """Sum each column's bins."""
        return np.add.reduceat(by_bin, self.offsets[:-1], axis=-1)


def _segment_levels(scan: ColumnScan, record: ColumnRecord) -> list[str]:
    """The names of the largest levels, in alphabetical order. A numeric column's record has none."""
    return sorted((record.levels or scan.levels.commonest_first())[:MAX_SEGMENTS])
