"""What every check of columns does: find a fault, follow it until it ends, and describe it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from driftloop.core.faults.evidence import Evidence
from driftloop.core.faults.state import Fault

_MENDED_FRACTION = 1 / 3  # of the way from the usual share to that of the fault when it was found


class Check(ABC):
    """One way in which a column can break."""

    name: ClassVar[str]
    explains: ClassVar[tuple[str, ...]] = ()  # the checks that its fault would set off in the same column

    @abstractmethod
    def find(self, evidence: Evidence) -> Iterator[Fault]:
        """The faults that the window shows against its columns' history."""

    @abstractmethod
    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        """An open fault as the window shows it: None if it has ended, and the very same object if it cannot tell.

        This goes by the fault's own signature, since the world may have moved far from the history meanwhile.
        """

    @abstractmethod
    def describe(self, fault: Fault, evidence: Evidence) -> str:
        """A sentence about the window, in which the fault shows."""


def follow_share(fault: Fault, share: float, rows: float) -> Fault | None:
    """`Check.follow` for a fault whose size is a share of rows. `share` is NaN if it could not be measured."""
    if share >= fault.usual + _MENDED_FRACTION * (fault.first_size - fault.usual) and share > 0:
        return replace(fault, size=float(share))
    could_have_shown = share >= 0 and rows * fault.first_size >= 1
    return None if could_have_shown else fault
