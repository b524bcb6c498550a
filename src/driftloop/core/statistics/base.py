"""The interface that every statistic implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from driftloop.core.data.arrays import Array, Bools
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.data.settings import LagComparison
from driftloop.core.data.windows import Window
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema

Fitted = dict[str, Array]


class Resources(Protocol):
    """The few things that need I/O. The pipeline provides them."""

    def frame(self, sample: Chunk) -> Any: ...
    def function(self, spec: str) -> Callable[..., Any]: ...
    def model(self, sample: Chunk) -> tuple[Any, str]: ...
    def past(self, window: Window, comparison: LagComparison) -> list[Profile]: ...
    def training(self, schema: ProfileSchema) -> tuple[Profile, dict[str, str]]: ...


@dataclass(frozen=True)
class WindowData:
    """What a statistic may look at: the profile of all a window's rows, and a bounded sample of them."""

    profile: Profile
    sample: Chunk
    window: Window | None = None
    resources: Resources | None = None


class Statistic(ABC):
    """Declares its series once, then gives one reading for each, in the same order, for any window."""

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        self.reference, self.schema, self.fitted = reference, reference.schema, fitted

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Whatever it must learn from the reference's rows. Plain arrays, so that any later version can load them."""
        return {}

    @abstractmethod
    def series(self) -> Iterator[Series]: ...

    @abstractmethod
    def measure(self, observed: WindowData) -> Iterator[MetricValues]: ...

    def cells(self, columns: Bools | bool = True, *, by_segment: bool = False) -> Bools:
        """A mask by segment and column. A segment's own column is constant within it, so it is left out there."""
        schema = self.schema
        mask = np.zeros((len(schema.segments), len(schema.columns)), bool)
        mask[: None if by_segment else 1] = columns
        owners = [name for name, levels in schema.segment_levels.items() for _ in levels]
        for segment, name in enumerate(owners, start=1):
            if name in schema.index:
                mask[segment, schema.index[name]] = False
        return mask

    def named(self, cells: Bools) -> Iterator[tuple[str, str, tuple[int, int]]]:
        """Each cell's segment, column and place, in the order that indexing by the mask gives."""
        for segment, position in np.argwhere(cells).tolist():
            yield self.schema.segments[segment], self.schema.columns[position].name, (segment, position)
