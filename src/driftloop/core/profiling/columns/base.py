"""What every kind of column does: learn its bins from the reference, count rows in them, encode and describe them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrays import Array, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.privacy.hashing import new_salt
from driftloop.core.profiling.quantiles import EMPTY, QuantileSketch

Role = Literal["feature", "score", "prediction", "label", "version", "identifier"]
# What a calendar column tells of a row's time. `date` is any other function of the date, such as a month's sine.
CalendarPart = Literal["", "year", "quarter", "month", "week", "day_of_year", "day", "date", "weekday", "hour"]

MAX_KNOWN_LEVELS = 100_000  # bounds memory; beyond this, a new level cannot be told from a rare one
_LEVELS_KEPT_ON_OVERFLOW = MAX_KNOWN_LEVELS // 10  # leaves room, so that the counts are not trimmed for every chunk


@dataclass(frozen=True)
class ColumnRecord:
    """A column as a baseline stores it. A kind leaves empty the fields that it does not use."""

    name: str
    role: Role
    numeric: bool
    edges: Floats
    coarse: Ints
    levels: list[str]
    all_known: bool = True
    buckets: Floats = field(default_factory=lambda: np.empty(0))
    level_rows: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # the reference's, for each of `levels`
    calendar: CalendarPart = ""
    hidden: bool = False  # none of its values is stored or shown; otherwise only the personal ones are not
    salt: str = ""
    # For each of `levels`, the salted hash of the value that it hides. Empty if none hides one.
    hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))


@dataclass
class ColumnProfile:
    """One column's part of a profile. The first five fields have a row for each segment, with all rows first."""

    counts: Ints  # by segment and bin
    missing: Ints
    nonfinite: Ints
    mean: Floats
    squares: Floats  # the sum of squared deviations from the mean
    invalid: int = 0  # values of the wrong type, which also count as missing
    sketch: QuantileSketch = EMPTY
    unseen: dict[str, int] = field(default_factory=dict)  # the commonest levels that the reference lacked
    rare: dict[str, int] = field(default_factory=dict)  # the commonest of the levels that share the rare bin
    buckets: Ints | None = None

    @classmethod
    def empty(cls, segments: int, bins: int) -> Self:
        return cls(
            counts=np.zeros((segments, bins), np.int64),
            missing=np.zeros(segments, np.int64),
            nonfinite=np.zeros(segments, np.int64),
            mean=np.zeros(segments),
            squares=np.zeros(segments),
        )


class Slices(NamedTuple):
    """Named parts of a column's values, in which a model's performance is watched."""

    names: list[str]
    slice_of_bin: Ints  # `len(names)` for a bin that is in none


class Histogram(NamedTuple):
    """Bars for a picture of several profiles of one column."""

    labels: list[str]
    counts: list[Array]  # for each profile, the rows in each bar


class InspectedRows(NamedTuple):
    """The rows of a reference from which a column's role is guessed: a sample of a log, or a table's first."""

    chunk: Chunk
    times: Ints | None = None  # if they are from a log: in microseconds, on the monitor's own clock
    other_table: Chunk | None = None  # the first rows of the table that they are compared with, if there is one


class LevelCounts:
    """How many rows have each level, in bounded memory."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.complete = True  # false once rare levels have been dropped

    def add(self, chunk: Chunk, column: str) -> None:
        codes, levels = chunk.levels(column)
        rows = np.bincount(codes, chunk.weights, len(levels)).astype(int).tolist()
        for level, count in zip(levels, rows, strict=True):
            if level is not None and count:
                self.counts[level] += count
        if len(self.counts) > MAX_KNOWN_LEVELS:
            self.counts = Counter(dict(self.counts.most_common(_LEVELS_KEPT_ON_OVERFLOW)))
            self.complete = False

    def commonest_first(self) -> list[str]:
        """Levels with equal counts are in alphabetical order."""
        return sorted(sorted(self.counts), key=self.counts.__getitem__, reverse=True)


class ColumnScan(ABC):
    """The first pass over a column of the reference, which learns enough to choose its bins."""

    kind: ClassVar[type["Column"]]

    def __init__(self, name: str, role: Role, is_segment: bool = False) -> None:
        self.name, self.role, self.is_segment = name, role, is_segment
        self.calendar: CalendarPart = ""
        self.salt = new_salt()  # a monitor sets its own, so that hashes agree between its baselines
        self.hidden = False  # set to hide its values even if they do not look personal
        self.sketch = EMPTY  # of its numbers, if it has any
        self.levels = LevelCounts()  # if it has levels, or is a segment column

    @abstractmethod
    def add(self, chunk: Chunk) -> None:
        """Take in more of the reference's rows."""

    @abstractmethod
    def fit(self, bins: int) -> "Column":
        """Freeze the column's bins. `bins` is the monitor's setting."""


class Column(ABC):
    """A column with the bins that a baseline froze for it.

    Several methods take `scores`: the reference's normal score of each bin, from `Reference.scores_of`.
    """

    holds: ClassVar[str]  # what its values are called in a message

    def __init__(self, record: ColumnRecord) -> None:
        self.record = record
        self.name, self.role = record.name, record.role
        self.coarse = record.coarse  # the first bin of each of the wider bins that PSI and other divergences use
        self.buckets = record.buckets  # the edges by which an output is reported; the outer two buckets are open
        self.calendar = record.calendar  # set if it moves with the calendar, which is not drift
        self.hidden = record.hidden

    @property
    def can_drift(self) -> bool:
        """Is it a feature in which a change is news? A calendar column is a feature in which it is not."""
        return self.role == "feature" and not self.calendar

    @classmethod
    @abstractmethod
    def accepts(cls, values: pa.ChunkedArray, untyped: bool) -> bool:
        """Are these values of this kind? `untyped` says that they come from a format with no types, such as CSV."""

    @classmethod
    @abstractmethod
    def looks_like_identifier(cls, name: str, rows: InspectedRows) -> bool:
        """Do the column's values name rows, so that new ones are to be expected and are not drift?"""

    @classmethod
    @abstractmethod
    def start_scan(cls, name: str, role: Role, is_segment: bool = False) -> ColumnScan:
        """Begin the first pass over the reference."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of bins."""

    def bin_rows(self, chunk: Chunk) -> Ints:
        """The bin of each row, or `width` where the value is missing or infinite."""
        return chunk.cached(("bins", self), lambda: self._bin_rows(chunk))

    @abstractmethod
    def _bin_rows(self, chunk: Chunk) -> Ints: ...

    @abstractmethod
    def profile(self, chunk: Chunk, segment_rows: Sequence[Ints]) -> ColumnProfile:
        """Count all the chunk's rows, and then those of each segment."""

    def concealed(self, profile: ColumnProfile) -> ColumnProfile:
        """The profile without any personal value that counting had to leave in it."""
        return profile

    def row_scores(self, chunk: Chunk, scores: Floats) -> Floats:
        """Each row's normal score; NaN where it has no value."""
        return np.append(scores, np.nan)[self.bin_rows(chunk)]

    @abstractmethod
    def as_number(self, chunk: Chunk, scores: Floats) -> Array:
        """One number for each row that stands for its value, to be regressed on other columns."""

    @abstractmethod
    def tree_input(self, chunk: Chunk) -> Array:
        """One number for each row, for a decision tree to split on."""

    @property
    @abstractmethod
    def encoded_width(self) -> int:
        """How many dimensions `encode` gives."""

    @abstractmethod
    def encode(self, chunk: Chunk, scores: Floats) -> Array:
        """The column for multivariate detectors: dimensions by rows, of about unit scale and with nothing missing."""

    @abstractmethod
    def describe_split(self, dimension: int, threshold: float, above: bool, scores: Floats) -> str:
        """One side of a threshold on an encoded dimension, in the column's own terms."""

    @abstractmethod
    def group_bins(self, scores: Floats, most: int) -> Ints:
        """Each bin's group, among at most `most` groups that are large enough for a contingency table."""

    @abstractmethod
    def describe_group(self, scores: Floats, most: int, group: int) -> str:
        """The values in one of the groups of `group_bins`, such as `above 40`."""

    @abstractmethod
    def slices(self, scores: Floats, width: int) -> Slices:
        """The slices of the first `width` bins, where one more bin than the column has stands for missing values."""

    @abstractmethod
    def relation_scores(self, scores: Floats, bins: Ints, width: int, labels: Floats) -> Floats:
        """A score for each of `width` bins, along which the label may vary. `bins` and `labels` are of sampled rows."""

    @abstractmethod
    def commonest_count(self, profile: ColumnProfile) -> int:
        """How many rows have the most frequent value."""

    @abstractmethod
    def commonest_value(self, profile: ColumnProfile) -> str:
        """The most frequent value, for a sentence."""

    @abstractmethod
    def histogram(self, profiles: Sequence[ColumnProfile], format_number: Callable[[float], str]) -> Histogram:
        """Bars that suit all these profiles, leaving out missing values."""
