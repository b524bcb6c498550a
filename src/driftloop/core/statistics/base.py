"""The interface that every statistic implements, and what a statistic is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Array
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Series
from driftloop.core.data.settings import LagComparison
from driftloop.core.data.windows import Window
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.statistics.blocks import Block

if TYPE_CHECKING:
    from pandas import DataFrame

# What a statistic learnt from the reference. It is stored with the baseline, so its keys must never be renamed, and it
# holds only arrays, which any later version can load.
Fitted = dict[str, Array]


class Model(Protocol):
    """A user's model. A classifier may have `predict_proba` too."""

    def predict(self, rows: "DataFrame", /) -> ArrayLike: ...


class Resources(Protocol):
    """The few things that statistics need and that take I/O. The pipeline provides them."""

    def frame(self, sample: Chunk) -> "DataFrame":
        """The sample as users' code expects it."""

    def function(self, spec: str) -> Callable[["DataFrame"], object]:
        """The user's function that `module:name` refers to."""

    def model(self, sample: Chunk) -> tuple[Model, str]:
        """The model that served the sample's rows, and its version."""

    def past(self, window: Window, comparison: LagComparison) -> list[Profile]:
        """The profiles of the earlier period that the window is compared with, or none if any is missing."""

    def training(self, schema: ProfileSchema) -> tuple[Profile, dict[str, str]]:
        """The training table's profile, and a description of each column that differs from the one served."""


@dataclass(frozen=True)
class WindowData:
    """What a statistic may look at: the profile of all a window's rows, and a bounded sample of them."""

    profile: Profile
    sample: Chunk
    window: Window | None = None
    resources: Resources | None = None
    in_reference: bool = False  # its rows are among the reference's, so they fit it better than later rows will


class Statistic(ABC):
    """A way to measure windows against a reference.

    `fit` runs once, when a baseline is made. An instance is built from its result each time the baseline is loaded,
    declares its series once, and then measures any number of windows. In the docstrings of subclasses, n is the
    number of the window's rows and m that of the reference's.
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        self.reference = reference
        self.schema = reference.schema
        self.fitted = fitted

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Learn whatever the reference's profile does not hold, from a sample of its rows in random order."""
        return {}

    @abstractmethod
    def series(self) -> Iterator[Series]:
        """Declare every series that this statistic measures."""

    @abstractmethod
    def measure(self, data: WindowData) -> Iterator[Block]:
        """Yield a value for each declared series, in the same order. A value that cannot be computed is NaN."""
