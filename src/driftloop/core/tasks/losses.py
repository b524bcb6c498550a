"""The paired comparison of two models' losses on the same rows."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, ratio


class Gain(NamedTuple):
    """How much better the second model is than the first."""

    first: float  # the first model's mean loss
    second: float
    z: float  # the paired t statistic; positive where the second is better
    rows: int

    @property
    def relative(self) -> float:
        """The fall in loss as a share of the larger loss, so from -1 to 1."""
        return float(ratio(self.first - self.second, max(self.first, self.second), 0))


def gain(first: Floats, second: Floats) -> Gain:
    """Compare two models' row losses, on the rows where both have one."""
    paired = np.isfinite(first + second)
    rows = int(paired.sum())
    if rows < 2:
        return Gain(np.nan, np.nan, 0.0, rows)
    first, second = first[paired], second[paired]
    differences = first - second
    # The floors keep z finite where every row differs by the same amount.
    standard_error = max(differences.std(ddof=1) / np.sqrt(rows), 1e-9 * first.mean(), 1e-300)
    return Gain(float(first.mean()), float(second.mean()), float(differences.mean() / standard_error), rows)
