"""The interface that every statistic implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from driftloop.core.arrays import Array, Bools
from driftloop.core.chunk import Chunk
from driftloop.core.grid import Grid
from driftloop.core.profile import Profile
from driftloop.core.reference import Reference
from driftloop.core.series import Readings, Series
from driftloop.core.settings import Comparison
from driftloop.core.windows import Window

Fitted = dict[str, Array]


class Outside(Protocol):
    """The few things that need I/O. The pipeline provides them."""

    def frame(self, sample: Chunk) -> Any: ...
    def function(self, spec: str) -> Callable[..., Any]: ...
    def model(self, sample: Chunk) -> tuple[Any, str]: ...
    def past(self, window: Window, comparison: Comparison) -> list[Profile]: ...
    def training(self, grid: Grid) -> tuple[Profile, dict[str, str]]: ...


@dataclass(frozen=True)
class Observed:
    """What a statistic may look at: the profile of all a window's rows, and a bounded sample of them."""

    profile: Profile
    sample: Chunk
    window: Window | None = None
    outside: Outside | None = None


class Statistic(ABC):
    """Declares its series once, then gives one reading for each, in the same order, for any window."""

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        self.reference, self.grid, self.fitted = reference, reference.grid, fitted

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, outside: Outside | None) -> Fitted:
        """Whatever it must learn from the reference's rows. Plain arrays, so that any later version can load them."""
        return {}

    @abstractmethod
    def series(self) -> Iterator[Series]: ...

    @abstractmethod
    def measure(self, observed: Observed) -> Iterator[Readings]: ...

    def cells(self, columns: Bools | bool = True, *, by_segment: bool = False) -> Bools:
        """A mask by segment and column. A segment's own column is constant within it, so it is left out there."""
        grid = self.grid
        mask = np.zeros((len(grid.segments), len(grid.columns)), bool)
        mask[: None if by_segment else 1] = columns
        owners = [name for name, levels in grid.segment_levels.items() for _ in levels]
        for segment, name in enumerate(owners, start=1):
            if name in grid.index:
                mask[segment, grid.index[name]] = False
        return mask

    def named(self, cells: Bools) -> Iterator[tuple[str, str, tuple[int, int]]]:
        """Each cell's segment, column and place, in the order that indexing by the mask gives."""
        for segment, position in np.argwhere(cells).tolist():
            yield self.grid.segments[segment], self.grid.columns[position].name, (segment, position)
