"""Series, which say what is measured in each window, and the containers of their values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Floats
from driftloop.core.data.windows import Window

# Which part of the false-alarm budget a series draws on.
Family = Literal[
    "none",  # reported, but not charted
    "advisory",  # charted, but can only warn
    "location",
    "spread",
    "shape",
    "share",
    "range",
    "quality",
    "volume",
    "multivariate",
    "detector",
    "loss",
    "slice",
    "label",
    "bias",
]
# How a value varies from sampling alone.
NoiseModel = Literal[
    "mean",  # as a mean of row scores that have the series' `sd` and `skew`
    "share",  # as a binomial proportion
    "rate",  # as a Poisson count of rows an hour
]
# What an alarm on a series is about. With "", the role of its column says.
Subject = Literal["", "output", "label", "performance", "business", "skew", "bias"]
# A series' segment, column and metric. The segment "" is all rows, and the column "" is the table as a whole.
Key = tuple[str, str, str]
VOLUME: Key = ("", "", "count")


class Series(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    gc=False,
    rename={"store_on_alarm_only": "quiet", "unavailable_reason": "blind"},
):
    """One metric of one column in one segment, with what a control chart needs to know about it."""

    segment: str
    column: str
    metric: str
    family: Family = "none"
    noise: NoiseModel = "mean"
    center: float = np.nan  # its value over the whole reference
    sd: float = np.nan  # of one row's score; NaN to learn it from the reference's windows
    skew: float = 0.0  # of one row's score
    center_efficiency: float = 1.0  # how precise `center` is, beside a plain mean of the reference; inf if it is exact
    unit: float = 1.0  # the change that counts as an effect of 1
    side: int = 0  # 1 if only a rise matters, -1 if only a fall, 0 if both do
    store_on_alarm_only: bool = False
    partner: str = ""  # the second column, for a metric of a pair of columns
    about: Subject = ""
    limit: float = np.nan  # a fixed limit on its `side`, in place of a learnt one
    alpha: float = 0.0  # a p-value below this is a warning
    follows: str = ""  # a metric of the same column and segment whose status it takes
    least_rows: int = 0  # with fewer rows, its mean is too far from normal to chart
    unavailable_reason: str = ""  # why it can never be computed against this reference

    @property
    def key(self) -> Key:
        return self.segment, self.column, self.metric


class Note(NamedTuple):
    """A statistic's explanation of a value, and the columns that it holds responsible."""

    text: str
    columns: list[str]


@dataclass(frozen=True)
class MetricValues:
    """One window's value of each series, in the order of the series. NaN means undefined."""

    values: Floats
    sizes: Floats  # the number of rows behind each value
    p_values: Floats
    notes: dict[int, Note] = field(default_factory=dict)  # by the series' position

    @classmethod
    def of(cls, values: ArrayLike, sizes: ArrayLike) -> Self:
        """Values without p-values or notes. One size may stand for all, and an infinite value becomes undefined."""
        flat = np.array(values, float).ravel()
        flat[np.isinf(flat)] = np.nan
        return cls(values=flat, sizes=np.full(len(flat), np.ravel(sizes), float), p_values=np.full(len(flat), np.nan))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Lay the parts end to end."""
        notes: dict[int, Note] = {}
        offset = 0
        for part in parts:
            notes |= {offset + position: note for position, note in part.notes.items()}
            offset += len(part.values)
        return cls(
            values=np.concatenate([part.values for part in parts]),
            sizes=np.concatenate([part.sizes for part in parts]),
            p_values=np.concatenate([part.p_values for part in parts]),
            notes=notes,
        )


@dataclass(frozen=True)
class MetricHistory:
    """The metric values of several windows: a row for each window, and a column for each series."""

    windows: list[Window]
    values: Floats
    sizes: Floats

    @classmethod
    def of(cls, width: int, history: Sequence[tuple[Window, MetricValues]]) -> Self:
        """Stack windows' values. `width` is the number of series, which an empty history could not tell."""
        shape = len(history), width
        values = np.array([metric_values.values for _, metric_values in history]).reshape(shape)
        sizes = np.array([metric_values.sizes for _, metric_values in history]).reshape(shape)
        return cls([window for window, _ in history], values, sizes)

    def select(self, rows: Sequence[int], columns: ArrayLike) -> Self:
        """Keep the windows at the positions `rows`, and the series at the positions `columns`."""
        cells = np.ix_(np.asarray(rows, int), np.asarray(columns, int))
        return type(self)([self.windows[row] for row in rows], self.values[cells], self.sizes[cells])

    def extend(self, other: Self) -> Self:
        """This history's windows, followed by the other's."""
        return type(self)(
            windows=self.windows + other.windows,
            values=np.vstack([self.values, other.values]),
            sizes=np.vstack([self.sizes, other.sizes]),
        )
