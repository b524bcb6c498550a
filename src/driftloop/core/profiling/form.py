"""A window's form: how its values are written, repeated and related, as opposed to how they are distributed.

The world changes a column's mix, and a broken feed changes its form. `core/faults` compares forms.
"""

import zlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Self

import msgspec
import numpy as np

from driftloop.core.data.arrays import Array
from driftloop.core.data.windows import Window

COMMON_VALUES = 16  # kept of each column
QUANTILE_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
MEDIAN = 2  # its position among those
DECIMALS = np.arange(-2, 8)  # the precisions that are told apart; -2 is whole hundreds


class ColumnForms(msgspec.Struct, frozen=True):
    """Arrays whose first axis is the column. NaN means unknown, or that the column has no such thing.

    The first three fields describe all the window's rows. The rest come from its sample, in which rows that repeat
    exactly count once, so that one group booking is not a pile of values. A level is held as its `level_code`.
    """

    null_shares: Array  # by segment, all rows first: missing, infinite or not a number
    means: Array
    extremes: Array  # the lowest and the highest value
    sampled: Array  # how many sampled rows have a value
    distinct: Array  # how many different values those have
    common_values: Array  # commonest first
    common_shares: Array
    extreme_shares: Array  # of the rows that have the sample's lowest value, and its highest
    quantiles: Array  # at `QUANTILE_LEVELS`, of the values other than 0, which no change of scale would move
    finer_shares: Array  # for each of `DECIMALS`, the share of the distinct values other than 0 that need more
    agreement: Array  # the correlation of its values with those that other columns imply
    mismatch: Array  # the share of rows that break a rule that the reference kept exactly

    def arrays(self) -> Iterator[Array]:
        return iter(msgspec.structs.astuple(self))

    @classmethod
    def unknown(cls, columns: int, segments: int) -> Self:
        """With nothing known of any column. Values have double precision, and all else single."""

        def blank(*shape: int, dtype: type = np.float32) -> Array:
            return np.full((columns, *shape), np.nan, dtype)

        return cls(
            null_shares=blank(segments),
            means=blank(dtype=float),
            extremes=blank(2, dtype=float),
            sampled=blank(),
            distinct=blank(),
            common_values=blank(COMMON_VALUES, dtype=float),
            common_shares=blank(COMMON_VALUES),
            extreme_shares=blank(2),
            quantiles=blank(len(QUANTILE_LEVELS), dtype=float),
            finer_shares=blank(len(DECIMALS)),
            agreement=blank(),
            mismatch=blank(),
        )


class WindowForm(msgspec.Struct, frozen=True):
    """The form of one window. It names its columns and segments, so that a later baseline can read it too."""

    window: Window
    names: list[str]
    segments: list[str]
    segment_rows: list[int]
    columns: ColumnForms
    version: str = ""  # of the model whose rows the outputs' forms describe
    silence: Window | None = None  # the longest stretch of the window without a sampled row
    repeated_share: float = np.nan  # of the rows: those that have an exact copy, time included

    @property
    def rows(self) -> int:
        return self.segment_rows[0]

    @property
    def silent_share(self) -> float:
        """How much of the window its longest silence took."""
        return self.silence.hours / self.window.hours if self.silence else np.nan

    def aligned(self, names: list[str], segments: list[str]) -> Self:
        """With these columns and segments, in this order. Nothing is known of those that it lacks."""
        if names == self.names and segments == self.segments:
            return self
        new_columns, old_columns = shared_positions(names, self.names)
        new_segments, old_segments = shared_positions(segments, self.segments)
        null_shares = np.full((len(self.names), len(segments)), np.nan)
        null_shares[:, new_segments] = self.columns.null_shares[:, old_segments]
        source = msgspec.structs.replace(self.columns, null_shares=null_shares)
        columns = ColumnForms.unknown(len(names), len(segments))
        for new, old in zip(columns.arrays(), source.arrays(), strict=True):
            new[new_columns] = old[old_columns]
        rows_of = dict(zip(self.segments, self.segment_rows, strict=True))
        segment_rows = [rows_of.get(segment, 0) for segment in segments]
        return msgspec.structs.replace(self, names=names, segments=segments, segment_rows=segment_rows, columns=columns)


def shared_positions(first: Sequence[Hashable], second: Sequence[Hashable]) -> tuple[list[int], list[int]]:
    """Where the names that both lists have stand in the first, and where in the second."""
    position_in_second = {name: position for position, name in enumerate(second)}
    shared = [position for position, name in enumerate(first) if name in position_in_second]
    return shared, [position_in_second[first[position]] for position in shared]


def level_code(level: str | None) -> float:
    """The number that stands for a level in a form, whatever the baseline; NaN for a missing one."""
    return np.nan if level is None else float(zlib.crc32(level.encode()))
