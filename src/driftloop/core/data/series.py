"""What is measured each window, and the numbers that come of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Floats
from driftloop.core.data.windows import Window

# Which part of the false-alarm budget a series draws on. `advisory` is charted but can only warn.
Family = Literal[
    "none", "advisory", "location", "spread", "shape", "share", "range", "quality", "volume", "multivariate",
    "detector", "loss", "slice", "label", "bias",
]  # fmt: skip
Key = tuple[str, str, str]
VOLUME: Key = ("", "", "count")


class Series(
    msgspec.Struct, frozen=True, gc=False, rename={"store_on_alarm_only": "quiet", "unavailable_reason": "blind"}
):
    """One metric of one column in one segment, over time."""

    segment: str
    column: str
    metric: str
    family: Family = "none"
    # A `mean` of row scores has the `sd` and `skew` below; a `share` is binomial; a `rate` is rows an hour.
    noise: Literal["mean", "share", "rate"] = "mean"
    center: float = np.nan  # the reference's pooled value
    sd: float = np.nan  # of one row's score; NaN to learn it from the reference's windows
    skew: float = 0.0
    unit: float = 1.0  # the change that counts as an effect of 1
    side: int = 0  # 1 if only a rise matters, -1 if only a fall
    store_on_alarm_only: bool = False  # stored only when it raises an alarm
    partner: str = ""  # the second column of a pair
    about: str = ""  # what an alarm on it is about, where its column does not say
    limit: float = np.nan  # a fixed limit on its `side`, in place of a learnt one
    alpha: float = 0.0  # a p-value below this is a warning
    follows: str = ""  # the metric whose status it takes
    least_rows: int = 0  # with fewer, its mean is too far from normal to chart
    unavailable_reason: str = ""  # why it can never be computed against this reference

    @property
    def key(self) -> Key:
        return self.segment, self.column, self.metric


class Note(NamedTuple):
    """What a detector has to say of a reading, and the columns that it blames."""

    text: str
    columns: list[str]


@dataclass(frozen=True)
class MetricValues:
    """One window's value of each series, with the rows behind it. NaN is undefined."""

    values: Floats
    sizes: Floats
    p_values: Floats
    notes: dict[int, Note] = field(default_factory=dict)

    @classmethod
    def of(cls, values: ArrayLike, sizes: ArrayLike, p_values: ArrayLike = np.nan, note: Note | None = None) -> Self:
        values = np.array(values, float).ravel()
        values[np.isinf(values)] = np.nan
        rest = (np.full(len(values), np.ravel(part), float) for part in (sizes, p_values))
        return cls(values, *rest, dict.fromkeys(range(len(values)), note) if note else {})  # type: ignore[call-arg,arg-type]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        notes, offset = dict[int, Note](), 0
        for part in parts:
            notes |= {offset + index: note for index, note in part.notes.items()}
            offset += len(part.values)
        arrays = zip(*((part.values, part.sizes, part.p_values) for part in parts), strict=True)
        return cls(*map(np.concatenate, arrays), notes)  # type: ignore[call-arg,arg-type]


@dataclass(frozen=True)
class MetricHistory:
    """Readings of several windows: a row for each window, a column for each series."""

    windows: list[Window]
    values: Floats
    sizes: Floats

    @classmethod
    def of(cls, width: int, history: Sequence[tuple[Window, MetricValues]]) -> Self:
        values = np.array([metric_values.values for _, metric_values in history]).reshape(len(history), width)
        sizes = np.array([metric_values.sizes for _, metric_values in history]).reshape(len(history), width)
        return cls([window for window, _ in history], values, sizes)

    def select(self, rows: Sequence[int], columns: ArrayLike) -> Self:
        cells = np.ix_(np.asarray(rows, int), np.asarray(columns, int))
        return type(self)([self.windows[row] for row in rows], self.values[cells], self.sizes[cells])

    def extend(self, other: Self) -> Self:
        return type(self)(
            self.windows + other.windows, np.vstack([self.values, other.values]), np.vstack([self.sizes, other.sizes])
        )
