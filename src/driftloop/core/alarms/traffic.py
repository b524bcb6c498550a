"""What the volume chart cannot see alone: traffic that has slowly grown, and logs that have stopped."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.windows import DAY

_MISSED_ROWS = 12  # Poisson traffic misses this many once in 160,000 times


@dataclass
class Traffic:
    level: float = 1.0  # as a multiple of the reference's
    empty_windows: int = 0
    missed_rows: float = 0.0

    def follow(self, rows: int, usual: float, size: timedelta) -> None:
        """Slow change is no fault, until under half of the traffic is left."""
        if usual >= 1 and not (rows == 0 and usual >= _MISSED_ROWS):
            pace = min(1 - 0.9 ** (size / DAY), 0.3)
            self.level = max(self.level * (1 + pace * (min(rows / usual, 2) - 1)), 0.5)

    def is_stale(self, rows: int, usual: float, normal_gap: int) -> bool:
        """Counts this window in. With no usual volume known yet, three empty windows are stale."""
        self.empty_windows = 0 if rows else self.empty_windows + 1
        self.missed_rows = 0 if rows else self.missed_rows + (usual if usual == usual else _MISSED_ROWS / 3)
        return self.missed_rows >= _MISSED_ROWS and self.empty_windows > normal_gap and not usual < 0.5


def normal_gap(counts: Floats) -> int:
    """The longest run of empty windows in the reference, if empty ones are a habit there and not an outage."""
    empty = counts == 0
    edges = np.flatnonzero(np.diff(np.r_[False, empty, False]))
    runs = edges[1::2] - edges[::2]
    return int(runs.max()) if len(runs) > 2 and empty.mean() > 0.1 else 0
